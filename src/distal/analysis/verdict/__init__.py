"""Whether rows fall into groups more than one cloud would: the null models, the indices, and the judgement."""
