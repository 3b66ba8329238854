# Writes the stored values that test_moderation.py compares with: Rscript make.R
library(limma)
set.seed(1)
design <- cbind(1, batch = rep(0:1, 4), treated = rep(0:1, each = 4))
rows <- 40
for (case in c("spread", "equal")) {
    weights <- matrix(round(runif(rows * 8, 0.2, 3), 2), rows)
    noise <- matrix(rnorm(rows * 8), rows) / sqrt(weights)
    if (case == "spread") {
        y <- noise * sqrt(4 / rchisq(rows, 4))
        weights[sample(length(weights), 25)] <- 0
        weights[1, ] <- c(1, 1, 0, 0, 1, 0, 0, 0)  # no residual degrees of freedom
        weights[2, ] <- c(1, 0, 2, 0, 1, 0, 2, 0)  # one batch only
        y[3, ] <- 1  # no residual variance
    } else {
        y <- noise / sqrt(lmFit(noise, design, weights = weights)$sigma) # infinite prior df
    }
    y[4:12, 5:8] <- y[4:12, 5:8] + 3
    y <- round(y, 3)
    fit <- eBayes(lmFit(y, design, weights = weights))
    table <- data.frame(
        y = y, weight = weights, coefficient = fit$coefficients[, 3], prior_df = fit$df.prior,
        prior_variance = fit$s2.prior, t = fit$t[, 3], pvalue = fit$p.value[, 3],
        padj = p.adjust(fit$p.value[, 3], "BH")
    )
    write.csv(table, paste0(case, ".csv"), row.names = FALSE, quote = FALSE)
}
