# R's design columns for splines, cut() and logic. Run it in this folder.
library(splines)
library(jsonlite)
frame <- read.csv("frame.csv")
new <- frame[1:8, ]
new$x <- c(-9, -3, -0.5, 0, 0.25, 1, 3.5, 12)
sides <- c(
  "ns(x, 4)", "ns(x, df = 1)", "ns(x, 2) * f", "ns(x, knots = c(-0.5, 1))", "0 + ns(x, 3, intercept = T)",
  "ns(x, 3, Boundary.knots = c(-1, 1.5))", "ns(log(z), 3)", "ns(gap, 3) + x", "ns(x, 3) + gap",
  "bs(x)", "bs(x, 5)", "bs(x, df = 3, degree = 2)", "bs(x, knots = 0, degree = 1)",
  "cut(x, c(-Inf, 0, 1, Inf))", "cut(x, c(-100, 0, 0.25, 1234), right = FALSE)",
  "cut(k, c(0.5, 2, 10), include.lowest = TRUE)", 'cut(x, c(-99, 0, 99), labels = c("lo", "hi"))',
  "pmin(x, 0.5) + pmax(x, z, 1)", "pmin(gap, x, na.rm = TRUE)", "ifelse(x > 0, x, z)",
  "ifelse(is.na(gap), 0, gap) + is.na(gap)", 'ifelse(x > 0, "up", ifelse(k == 10, "one", "down"))',
  "I(k %in% c(2, 33))", 'I(f %in% c("a", "c")):x', "I(gap > 0 | x > 0)", "I(gap > 0 & x > 0)",
  "I((x > 0) == T)"
)
cases <- lapply(sides, function(side) {
  model <- glm(as.formula(paste("cbind(y, 6 - y) ~", side)), binomial, frame,
               control = glm.control(1e-14, 100))
  list(side = side, rows = nobs(model), terms = I(names(coef(model))),
       estimate = I(unname(coef(model))), new_x = new$x,
       predictor = unname(suppressWarnings(predict(model, new))))
})
writeLines(paste0("[", paste(sapply(cases, toJSON, auto_unbox = TRUE, digits = I(15), na = "null"),
                             collapse = ",\n"), "]"), "variables.json")
