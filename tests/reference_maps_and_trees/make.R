# Makes counts.csv and answers.json: `Rscript make.R` in this folder, with vegan, ape and pvclust.
# The counts are simulated: 24 sites along three gradients, and 60 species that each prefer one place on them.
library(vegan)
library(ape)
library(pvclust)

set.seed(1)
sites <- matrix(runif(24 * 3), 24)
optima <- matrix(runif(60 * 3), 60)
apart <- as.matrix(dist(rbind(sites, optima)))[1:24, 25:84]
counts <- matrix(rnbinom(24 * 60, size = 2, mu = 20 * exp(-(apart / 0.33)^2)), 24)
dimnames(counts) <- list(sprintf("s%02d", 1:24), sprintf("t%02d", 1:60))
write.csv(counts, "counts.csv", quote = FALSE)

numbers <- function(x) paste0("[", paste(signif(c(x), 13), collapse = ", "), "]")
texts <- function(x) paste0('["', paste(x, collapse = '", "'), '"]')
bray <- vegdist(counts)
jaccard <- vegdist(counts, "jaccard", binary = TRUE)
stress <- function(d) sapply(1:3, function(k) metaMDS(d, k = k, trace = 0)$stress)

fitted <- wcmdscale(vegdist(counts[1:20, ]), k = 2, eig = TRUE)
# Gower's point for each of the last four sites, as the least-squares solution for its centred inner products.
squares <- as.matrix(bray)^2
inner <- -(t(squares[21:24, 1:20]) - rowMeans(squares[1:20, 1:20])) / 2
placed <- lm.fit(fitted$points, scale(inner, scale = FALSE))$coefficients

joined <- nj(bray)
booted <- boot.phylo(joined, counts, function(x) nj(vegdist(x)), B = 5000, quiet = TRUE)
joined$node.label <- booted / 5000

clusters <- pvclust(t(counts), "average", "correlation", nboot = 5000, quiet = TRUE)

answers <- c(
  versions = texts(c(R.version.string, sapply(c("vegan", "ape", "pvclust"), function(p) paste(p, packageVersion(p))))),
  stress_braycurtis = numbers(stress(bray)),
  stress_jaccard = numbers(stress(jaccard)),
  placed = numbers(placed),
  nj = paste0('"', write.tree(joined, digits = 13), '"'),
  heights = numbers(clusters$hclust$height),
  scales = numbers(clusters$r),
  counts = numbers(as.matrix(clusters$count)),
  bp = numbers(clusters$edges$bp),
  au = numbers(clusters$edges$au),
  au_error = numbers(clusters$edges$se.au)
)
writeLines(c("{", paste0('  "', names(answers), '": ', answers, c(rep(",", length(answers) - 1), "")), "}"), "answers.json")
