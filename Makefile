export PATH := $(CURDIR)/.tools/bin:$(PATH)

IMAGE ?= rendergate:dev
TSX := node --import tsx
CLUSTER_TOOLS := etcd kube-apiserver helm kustomize

.PHONY: help build binary tools demo test lint format bench generated rollouts image e2e clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' Makefile

node_modules: package.json package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund
	@touch $@

build: node_modules ## Bundle the executable, dist/rendergate.cjs
	@npm run --silent build

binary: node_modules ## Make dist/rendergate, a single executable that needs no Node
	@node build-binary.js

tools: ## Install etcd, kube-apiserver, three Helms, Chromium and the like into .tools/, unless they are on PATH
	@tests/support/install-tools.sh

demo: build ## Watch a repair on a throwaway API server (KEEP=1 leaves it running)
	@tests/support/install-tools.sh $(CLUSTER_TOOLS)
	@exec $(TSX) tests/demo/main.ts

test: build tools ## Run the jest suites (ARGS='tests/unit' picks some)
	@npm run --silent jest -- $(ARGS)

lint: node_modules ## Check types, lint rules and formatting
	npm run --silent typecheck
	npm run --silent lint

format: node_modules ## Format every file
	npm run --silent format

bench: build ## Measure speed, load and memory beside two baselines
	@tests/support/install-tools.sh $(CLUSTER_TOOLS)
	@exec $(TSX) tests/bench/main.ts $(ARGS)

generated: build ## Play generated charts and histories against the controller (ARGS=--help lists the options)
	@tests/support/install-tools.sh $(CLUSTER_TOOLS)
	@exec $(TSX) tests/generated/main.ts $(ARGS)

rollouts: build ## Play generated rollouts of a bad input against the controller (ARGS=--help lists the options)
	@tests/support/install-tools.sh $(CLUSTER_TOOLS)
	@exec $(TSX) tests/generated/rollout/main.ts $(ARGS)

image: ## Build the container image (IMAGE=name:tag; TRACE=1 adds the Helms and kustomize)
	docker build --target $(if $(TRACE),trace,controller) --tag $(IMAGE) .

e2e: node_modules ## Replay the demo on a kind cluster with real Flux (needs Docker)
	@tests/e2e/run.sh

clean: ## Remove the bundle, the packages and the tools
	rm -rf dist node_modules .tools
