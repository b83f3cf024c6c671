# Writes vegan_answers.csv from the simulated soil cores. From the project's root:
#   Rscript tests/analysis/permutation/vegan_answers.R
# The file in the project came from R 4.2.2 with vegan 2.6-4.
suppressMessages(library(vegan))
set.seed(1)
counts <- read.csv("examples/soil_counts.csv", row.names = 1)
sites <- read.csv("examples/soil_sites.csv", row.names = 1, stringsAsFactors = TRUE)[rownames(counts), ]
sites$block <- factor(sites$block)
sites$wet <- factor(ifelse(sites$habitat == "bog", "bog", ifelse(sites$moisture > 40, "damp", "dry")))
bray <- vegdist(counts, "bray")
many <- 19999
answers <- NULL
record <- function(case, name, values) {
  answers <<- rbind(answers, data.frame(case = case, name = name, value = sprintf("%.15g", unlist(values))))
}
record_table <- function(case, table) {
  for (at in 1:5) record(case, c("df", "sum_sq", "r2", "f", "p")[at], table[[at]])
}
terms <- function(distances, by, data = sites, permutations = many, ...) {
  distances <<- distances
  adonis2(as.formula(paste("distances ~", by)), data, permutations = permutations, by = "terms", ...)
}

for (by in c("habitat", "grazed", "moisture", "moisture + habitat", "habitat + moisture + grazed", "grazed + block",
             "grazed*habitat", "moisture*habitat", "habitat + wet")) {
  record_table(by, terms(bray, by))
}
record_table("euclidean", terms(dist(counts), "moisture + habitat + grazed"))
record_table("strata", terms(bray, "grazed", strata = sites$habitat))

pairs <- apply(combn(levels(sites$block), 2), 2, function(two) {
  rows <- sites$block %in% two
  unlist(terms(vegdist(counts[rows, ]), "moisture + block", droplevels(sites[rows, ]))[2, ])
})
record_table("pairwise", as.data.frame(t(pairs)))

for (by in c("habitat", "block")) {
  spread <- betadisper(bray, sites[[by]], type = "centroid")
  test <- permutest(spread, permutations = many)$tab
  record(paste("dispersion", by), c("f", "p", rep("distances", nrow(sites))), c(test[1, c(4, 6)], spread$distances))
}
for (by in c("habitat", "grazed")) {
  record(paste("anosim", by), c("r", "p"), anosim(bray, sites[[by]], many)[c("statistic", "signif")])
}
for (method in c("pearson", "spearman")) {
  test <- mantel(bray, dist(as.integer(sites$grazed)), method, many)
  record(paste("mantel", method), c("r", "p"), test[c("statistic", "signif")])
}

# On six rows vegan tries every permutation, so these p values are exact.
rows <- 2:7
few <- vegdist(counts[rows, ])
record_table("complete", terms(few, "moisture + habitat", droplevels(sites[rows, ])))
record("complete anosim", c("r", "p"), anosim(few, droplevels(sites$habitat[rows]))[c("statistic", "signif")])
record("complete mantel", c("r", "p"), mantel(few, dist(sites$moisture[rows]))[c("statistic", "signif")])

write.csv(answers, "tests/analysis/permutation/vegan_answers.csv", row.names = FALSE, quote = FALSE)
