# References for `check`. From this folder: Rscript make_checks.R
suppressMessages({library(pROC); library(survey); library(sandwich)})
read <- function(name) read.csv(file.path("../../../sample_data", name))
tight <- glm.control(epsilon = 1e-14, maxit = 200)
fit <- function(formula, family, data) glm(formula, family, data, control = tight)
auc_of <- function(y, p) as.numeric(ci.auc(roc(y, p, direction = "<", quiet = TRUE)))[c(2, 1, 3)]
scores <- function(y, p) list(
  auc = auc_of(y, p), brier = mean((y - p)^2), log_loss = -mean(dbinom(y, 1, p, log = TRUE)),
  brier_error = sd((y - p)^2) / sqrt(length(y))
)
ratio_p <- function(small, large, test = "Chisq") tail(anova(small, large, test = test)[2, ], 1)[[
  if (test == "F") "Pr(>F)" else "Pr(>Chi)"]]
with_square <- function(model, data) {
  data$square <- predict(model)^2
  fit(update(formula(model), . ~ . + square), family(model), data)
}
link_test <- function(model, data, test = "Chisq") {
  larger <- with_square(model, data)
  c(coef(larger)[["square"]], ratio_p(model, larger, test))
}
influential <- function(model) {
  top <- order(-signif(cooks.distance(model), 9))[1:5]
  list(
    line = top + 1, cooks_distance = unname(cooks.distance(model)[top]),
    leverage = unname(hatvalues(model)[top]), deviance_residual = unname(residuals(model)[top])
  )
}

births <- read("birthwt.csv")
terms <- low ~ lwt + smoke + factor(race)
out <- list()
for (link in c("cloglog", "logit", "probit")) {
  model <- fit(terms, binomial(link), births)
  old <- fit(terms, binomial(link), births[c(TRUE, FALSE), ])
  new <- births[c(FALSE, TRUE), ]
  new$eta <- predict(old, new)
  none <- fit(low ~ 0 + offset(eta), binomial(link), new)
  shifted <- fit(low ~ offset(eta), binomial(link), new)
  scaled <- fit(low ~ eta, binomial(link), new)
  larger <- with_square(model, births)
  out[[link]] <- list(
    fitted = scores(births$low, round(fitted(model), 12)), link_test = link_test(model, births),
    influence = influential(model),
    robust_z = coef(larger)[["square"]] / sqrt(vcovHC(larger, "HC3")["square", "square"]),
    new = scores(new$low, round(predict(old, new, type = "response"), 12)),
    intercept = c(coef(shifted)[[1]], suppressMessages(confint(shifted)), ratio_p(none, shifted)),
    slope = c(coef(scaled)[[2]], suppressMessages(confint(scaled))[2, ], ratio_p(shifted, scaled))
  )
}

worms <- read("budworm.csv")
grouped <- cbind(dead, n - dead) ~ sex + log2(dose)
model <- fit(grouped, binomial("cloglog"), worms)
y <- unlist(Map(function(dead, n) rep(1:0, c(dead, n - dead)), worms$dead, worms$n))
out$grouped <- list(
  fitted = scores(y, rep(fitted(model), worms$n)), link_test = link_test(model, worms),
  dispersion = sum(residuals(model, "pearson")^2) / df.residual(model),
  quasi_link_test = link_test(fit(grouped, quasibinomial("cloglog"), worms), worms, "F"),
  influence = influential(model)
)

rossi <- read("rossi.csv")
periods <- rossi[rep(seq_len(nrow(rossi)), rossi$week), ]
periods$period <- sequence(rossi$week)
periods$y <- as.numeric(periods$arrest == 1 & periods$period == periods$week)
base <- fit(y ~ fin + age + factor(pmin(prio, 2)) + log(period), binomial("cloglog"), periods)
out$hazards <- sapply(c("fin", "age", "factor(pmin(prio, 2))"), function(term) {
  ratio_p(base, fit(update(formula(base), paste(". ~ . +", term, ": log(period)")), family(base), periods))
}, USE.NAMES = FALSE)

people <- read("survey.csv")
surveyed <- function() svydesign(~psu, strata = ~stratum, weights = ~w, data = people, nest = TRUE)
model <- svyglm(y ~ x, surveyed(), family = quasibinomial("logit"), control = tight)
people$loss <- (people$y - fitted(model))^2
people$square <- as.numeric(predict(model))^2
larger <- svyglm(y ~ x + square, surveyed(), family = quasibinomial("logit"), control = tight)
brier <- svymean(~loss, surveyed())
out$survey <- list(
  brier = c(coef(brier), confint(brier, df = degf(surveyed()))),
  link_p = 2 * pt(-abs(coef(summary(larger))["square", 3]), degf(surveyed()))
)
jsonlite::write_json(out, "checks.json", digits = 12, auto_unbox = TRUE)
