# make bench BENCH="authors startup --data FOLDER". BENCH=--help lists the sections and flags.
.PHONY: bench
bench: setup
	@$(BIN)/python benchmarks/bench $(BENCH)

# make results RESULTS="--reports wow --datapath FOLDER". RESULTS=--help lists the reports and flags.
.PHONY: results
results: setup
	@$(BIN)/python benchmarks/results $(RESULTS)
