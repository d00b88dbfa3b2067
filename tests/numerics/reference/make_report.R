# The figures of `report`, by glm, statmod's elda, and direct maximisation. Run it in this folder.
suppressMessages({library(statmod); library(splines); library(jsonlite)})
sample <- function(name) read.csv(file.path("../../../sample_data", name))
tight <- glm.control(1e-14, 200)
found <- list()

# Exact profile limits and the likelihood-ratio p-value of one coefficient.
profiled <- function(fit, name) {
  x <- model.matrix(fit)
  rise <- function(value) {
    glm.fit(x[, colnames(x) != name, drop = FALSE], fit$y, fit$prior.weights,
      offset = value * x[, name], family = fit$family, control = tight)$deviance - fit$deviance
  }
  b <- coef(fit)[[name]]
  reach <- 4 * sqrt(vcov(fit)[name, name])
  end <- function(side) uniroot(function(v) rise(v) - qchisq(0.95, 1), sort(c(b, b + side * reach)), tol = 1e-12)$root
  c(exp(c(b, end(-1), end(1))), pchisq(rise(0), 1, lower.tail = FALSE))
}
births <- sample("birthwt.csv")
logistic <- function(formula) glm(formula, binomial, births, control = tight)
whole <- logistic(low ~ factor(race) + smoke + ns(age, 3))
found$regression <- list(
  adjusted = t(sapply(c("factor(race)2", "factor(race)3", "smoke"), profiled, fit = whole)),
  crude = rbind(
    t(sapply(c("factor(race)2", "factor(race)3"), profiled, fit = logistic(low ~ factor(race)))),
    profiled(logistic(low ~ smoke), "smoke")
  ),
  events = as.vector(tapply(births$low, births$race, sum)), total = as.vector(table(births$race)),
  tests = drop1(whole, test = "LRT")[c("factor(race)", "ns(age, 3)"), "LRT"]
)

# Two strains, each with its own floor: apart, parallel, and on one line.
strains <- sample("strains.csv")
strain <- as.integer(factor(strains$strain))
best <- function(a, b) {
  deviance <- function(theta) {
    floor <- plogis(theta[4 + strain])
    p <- floor + (1 - floor) * pnorm(theta[a[strain]] + exp(theta[2 + b[strain]]) * log10(strains$dose))
    -2 * sum(dbinom(strains$dead, strains$n, p, log = TRUE))
  }
  start <- c(-1, -1, 0, 0, -2, -2)
  for (round in 1:4) start <- optim(start, deviance, method = "BFGS", control = list(reltol = 1e-15, maxit = 2000))$par
  deviance(start)
}
found$floors <- c(best(c(1, 1), c(1, 1)), best(1:2, c(1, 1))) - best(1:2, 1:2)

moths <- sample("budworm.csv")
quasi <- function(formula) glm(formula, quasibinomial, moths, control = tight)
apart <- quasi(cbind(dead, n - dead) ~ sex * log(dose))
found$quasi <- sapply(c(cbind(dead, n - dead) ~ log(dose), cbind(dead, n - dead) ~ sex + log(dose)),
  function(formula) unlist(anova(quasi(formula), apart, test = "F")[2, c("F", "Pr(>F)")]))

wells <- data.frame(
  group = rep(c("a", "b", "c"), each = 4), cells = c(10, 50, 200, 1000), n = 12,
  positive = c(0, 2, 5, 11, 1, 6, 10, 12, 0, 0, 3, 5)
)
fit <- with(wells, elda(positive, cells, n, group, test.unit.slope = TRUE))
found$dilution <- list(
  data = wells, one_in = unname(fit$CI[, c(2, 3, 1)]),
  equality = fit$test.difference[["Chisq"]], single_hit = fit$test.slope.lr[["z value"]]^2
)

# CDC's estimate and limits, from their definitions in the prevalence p.
pooled <- function(rows) {
  m <- rows$pool_size
  x <- rows$positive
  v <- function(p) m^2 * (1 - p)^(m - 2) / (1 - (1 - p)^m)
  score <- function(p) sum(m * (x / (1 - (1 - p)^m) - 1)) / (1 - p)
  third <- function(p) {
    chance <- 1 - (1 - p)^m
    sum((m / ((1 - p) * chance))^3 * chance * (1 - chance) * (1 - 2 * chance))
  }
  z <- qnorm(0.975)
  deviate <- function(p) score(p) / sqrt(sum(v(p))) - third(p) / sum(v(p))^1.5 * (z^2 - 1) / 6
  root <- function(f) uniroot(f, c(1e-8, 0.2), tol = 1e-15)$root
  c(
    root(function(p) score(p) - sum(v(p) * (m - 1)) / (2 * (1 - p) * sum(v(p)))),
    root(function(p) deviate(p) - z), root(function(p) deviate(p) + z), root(score)
  )
}
pools <- subset(sample("mosquitoes.csv"), week > 26)
found$pooled <- unname(t(sapply(split(pools, pools$week), pooled)))
writeLines(toJSON(found, digits = 12, auto_unbox = TRUE), "report.json")
