tegula_test(ranks tegula_ranks tegula_harness)
