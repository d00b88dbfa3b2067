# Writes event_times.json. Run from this folder, with survival, drc and jsonlite installed.
suppressMessages({library(survival); library(drc)})
samples <- "../../../sample_data"
dishes <- read.csv(file.path(samples, "dishes.csv"))
knockdown <- read.csv(file.path(samples, "knockdown.csv"))

# One row for each interval of each cohort, and one for those that are left at its last inspection.
intervals <- function(time, total, size, cohort) {
  do.call(rbind, lapply(split(seq_along(time), cohort), function(at) {
    data.frame(start = c(0, time[at]), end = c(time[at], Inf), cohort = cohort[at[1]],
               count = diff(c(0, total[at], size[at[1]])))
  }))
}
flies <- with(knockdown, intervals(hours, dead, n, rep(1, length(n))))
seeds <- with(dishes, intervals(days, up, sown, dish))

interval_censored <- function(rows, terms, distribution) {
  rows <- transform(rows[rows$count > 0, ], start = ifelse(start == 0, NA, start),
                    end = ifelse(is.finite(end), end, NA))
  model <- survreg(update(terms, Surv(start, end, type = "interval2") ~ .), rows, weights = count,
                   dist = distribution, control = survreg.control(rel.tolerance = 1e-13))
  list(location = I(unname(coef(model))), scale = model$scale, covariance = unname(vcov(model)),
       kernel = model$loglik[2])
}
distributions <- c(cloglog = "weibull", logit = "loglogistic", probit = "lognormal")

event_fit <- function(curve) {
  model <- drm(count ~ start + end, data = seeds, fct = curve, type = "event",
               control = drmc(relTol = 1e-14, maxIt = 5000))
  median <- ED(model, 50, display = FALSE)
  list(ceiling = coef(model)[[2]], ceiling_error = sqrt(vcov(model)[2, 2]), median = median[[1]],
       kernel = as.numeric(logLik(model)))
}

jsonlite::write_json(list(
  knockdown = lapply(distributions, interval_censored, rows = flies, terms = ~1),
  dishes = lapply(distributions, interval_censored, rows = seeds, terms = ~factor(cohort)),
  drc = lapply(list(cloglog = W2.3(), logit = LL.3(), probit = LN.3()), event_fit)
), "event_times.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
