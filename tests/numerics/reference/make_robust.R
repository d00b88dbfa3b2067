# Robust and design-based errors, and joint tests. Run it in this folder.
suppressMessages({library(sandwich); library(clubSandwich); library(survey); library(jsonlite)})
sample <- function(name) read.csv(file.path("../../../sample_data", name))
tight <- glm.control(1e-14, 200)
cases <- list()
add <- function(file, formula, options, covariance, df, joint = NULL) {
  cases[[length(cases) + 1]] <<- list(
    file = file, formula = formula, options = options, df = df, joint = joint,
    errors = as.list(sqrt(diag(as.matrix(covariance))))
  )
}

births <- sample("birthwt.csv")
for (family in list(binomial("logit"), binomial("cauchit"), poisson("log"))) {
  fit <- glm(low ~ smoke + age + factor(race), family, births, control = tight)
  options <- list(family = family$family, link = family$link)
  formula <- "low ~ smoke + age + factor(race)"
  add("birthwt.csv", formula, c(options, sandwich = "jackknife"), vcovHC(fit, "HC3"), 188)
  add("birthwt.csv", formula, c(options, sandwich = "plain"), vcovHC(fit, "HC0"), NULL)
}

bacteria <- sample("bacteria.csv")
for (link in c("logit", "cloglog")) {
  fit <- glm(y == "y" ~ trt + week, binomial(link), bacteria, control = tight)
  options <- list(event = "y", link = link, cluster = "ID")
  v <- vcovCR(fit, bacteria$ID, type = "CR3")
  test <- Wald_test(fit, constrain_zero(2:3), v, test = "Naive-F")
  add("bacteria.csv", "y ~ trt + week", options, v, 49, list(term = "trt", f = test$Fstat, p = test$p_val))
  add("bacteria.csv", "y ~ trt + week", c(options, sandwich = "plain"), vcovCL(fit, bacteria$ID, type = "HC0"), NULL)
}

people <- sample("survey.csv")
term <- "cut(x, c(-9, -0.5, 0.5, 9))"
designs <- list(
  list(list(strata = "stratum", cluster = "psu"), svydesign(~psu, strata = ~stratum, weights = ~w, data = people, nest = TRUE)),
  list(list(strata = "stratum"), svydesign(~1, strata = ~stratum, weights = ~w, data = people)),
  list(list(cluster = "psu"), svydesign(~psu, weights = ~w, data = people)),
  list(list(), svydesign(~1, weights = ~w, data = people))
)
# The last two leave out whole clusters, and then a whole stratum too.
for (where in c("", "x > -0.7", "psu != 1 | stratum > 4", "stratum != 2 & (psu != 2 | stratum < 6)")) {
  for (each in designs) {
    design <- if (where == "") each[[2]] else each[[2]][eval(parse(text = where), people), ]
    formula <- paste("y ~", term)
    fit <- svyglm(as.formula(formula), design, family = quasibinomial("cloglog"), control = tight)
    test <- regTermTest(fit, term, df = degf(design))
    options <- c(each[[1]], sampling_weights = "w", if (where != "") list(where = where))
    add("survey.csv", formula, options, vcov(fit), degf(design), list(term = term, f = c(test$Ftest), p = c(test$p)))
  }
}
lines <- sapply(cases, toJSON, auto_unbox = TRUE, digits = 12, null = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "robust.json")
