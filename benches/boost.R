# Times mboost's risk curve on the folder that boost_suites.py wrote.

setwd(commandArgs(trailingOnly = TRUE))
suppressPackageStartupMessages(library(mboost))
job <- read.csv("settings.csv")

read_matrix <- function(path) matrix(readBin(path, "double", file.size(path) / 8), job$rows)

X <- cbind(1, read_matrix("X"))
colnames(X) <- c("(Intercept)", paste0("x", seq_len(ncol(X) - 1)))
y <- drop(read_matrix("y"))
folds <- read_matrix("folds")

# cvrisk refits every fold from the start, so the model that it is given needs only one step.
curve <- function(steps) {
  model <- glmboost(X, y, center = TRUE, control = boost_control(mstop = 1, nu = job$rate))
  cvrisk(model, folds = folds, grid = 0:steps, mc.cores = job$threads)
}

invisible(curve(1))
set_up <- system.time(curve(1))[["elapsed"]]
seconds <- system.time(risks <- curve(job$steps))[["elapsed"]]
write.csv(data.frame(seconds, set_up, risk = min(colMeans(risks))), "run.csv", row.names = FALSE)
