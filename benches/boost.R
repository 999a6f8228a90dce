# Times mboost on the folder that r_peers.py wrote: a risk curve if it has folds, or else a fit.

setwd(commandArgs(trailingOnly = TRUE))
suppressPackageStartupMessages(library(mboost))
job <- read.csv("settings.csv")

read_doubles <- function(path) readBin(path, "double", file.size(path) / 8)

read_design <- function(path) {
  X <- cbind(1, matrix(read_doubles(path), ncol = job$columns))
  colnames(X) <- c("(Intercept)", paste0("x", seq_len(job$columns)))
  X
}

# system.time rounds to milliseconds.
seconds <- function(expression) {
  start <- Sys.time()
  force(expression)
  as.numeric(Sys.time() - start, units = "secs")
}

X <- read_design("X")
y <- read_doubles("y")
fit <- function(steps) {
  glmboost(X, y, center = TRUE, control = boost_control(mstop = steps, nu = job$rate))
}

if (file.exists("folds")) {
  folds <- matrix(read_doubles("folds"), length(y))
  # cvrisk refits every fold from the start, so the model that it is given needs only one step.
  curve <- function(steps) cvrisk(fit(1), folds = folds, grid = 0:steps, mc.cores = job$threads)
  invisible(curve(1))
  run <- data.frame(set_up = seconds(curve(1)), seconds = seconds(risks <- curve(job$steps)))
  run$risk <- min(colMeans(risks))
  predicted <- NULL
} else {
  X_test <- read_design("X_test")
  invisible(predict(fit(1), X_test))
  run <- data.frame(seconds = seconds(model <- fit(job$steps)))
  run$predict <- seconds(predicted <- predict(model, X_test))
}
write.csv(run, "run.csv", row.names = FALSE)
invisible(writeBin(as.double(predicted), "predictions"))
