"""The linear-by-linear test of each column against a label that is a number.

U is the covariance of a column with the label, Σ (y - ȳ) x, and the statistic is U² / V. Its tail
is that of `permutation`, with the label's moments in place of those of a class's 0 and 1.

References
----------
Mantel (1963), Chi-square tests with one degree of freedom: extensions of the Mantel-Haenszel
procedure, Journal of the American Statistical Association 58, 690–700.

Freedman and Lane (1983), A nonstochastic interpretation of reported significance levels, Journal of
Business and Economic Statistics 1, 292–298, for shuffling the residuals of a model.
"""
