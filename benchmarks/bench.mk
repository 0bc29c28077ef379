# make bench BENCH="authors startup --data FOLDER". BENCH=--help lists the sections and flags.
.PHONY: bench
bench: setup
	@$(BIN)/python benchmarks/bench $(BENCH)
