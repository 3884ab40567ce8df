export CGO_ENABLED := 0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
RELEASE := go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'

# Linters are installed here, so that no version on the machine decides the result.
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/millrace/tools
GOLANGCI := $(TOOLS)/golangci-lint-v2.16.0/golangci-lint
PYTHON_TOOLS := $(TOOLS)/python/bin
AIRFLOW ?= $(TOOLS)/airflow-3.4.1/bin
NODE_MODULES := web/node_modules/.package-lock.json

.PHONY: web test-web lint-web bench-web chromium build servers test test-connectors test-cluster test-airflow crash bench lint docs dist

build:
	go build -o bin/millrace ./cmd/millrace

servers:
	internal/testdb/servers.sh install
	internal/testdb/servers.sh start

test: servers test-web
	go test ./...

# A family joins by having a testdata/server.sh that takes install, start and stop.
CONNECTORS ?= $(patsubst processors/%/testdata/server.sh,%,$(wildcard processors/*/testdata/server.sh))

test-connectors: servers $(CONNECTORS:%=test-connector-%)

test-connector-%: servers
	processors/$*/testdata/server.sh install
	trap 'processors/$*/testdata/server.sh stop' EXIT; trap 'exit 130' INT TERM; processors/$*/testdata/server.sh start && \
		MILLRACE_TEST_CONNECTORS=1 go test ./processors/$* -count=1 $(TESTFLAGS)

# TESTFLAGS='-run=none -bench=. -benchtime=1x' measures instead.
test-cluster: servers
	MILLRACE_TEST_CLUSTER=1 go test ./internal/cluster/drill -count=1 -timeout=0 -v $(TESTFLAGS)

KILLS ?= 1000
SEED ?= 1

crash: servers
	go test ./internal/crash -count=1 -timeout=0 -v -kills=$(KILLS) -seed=$(SEED)

# For example: make bench JOBS='copy-table formats' SCALE=10. JOBS=-list names the jobs.
SCALE ?= 1
TIMES ?= 3
BENCH_SERVERS := internal/testdb/servers.sh --bench

bench: build
	go build -o bin/bench ./internal/bench
	$(BENCH_SERVERS) install
	trap '$(BENCH_SERVERS) stop' EXIT; trap 'exit 130' INT TERM; $(BENCH_SERVERS) start && \
		$(BENCH_SERVERS) with bin/bench -scale=$(SCALE) -times=$(TIMES) -seed=$(SEED) $(JOBS)

# Airflow is large, so its tests and type check stand apart from test and lint.
test-airflow: build $(AIRFLOW)/airflow
	$(AIRFLOW)/pip install --quiet --no-deps --force-reinstall ./examples/airflow
	$(AIRFLOW)/mypy --config-file examples/airflow/pyproject.toml examples/airflow/millrace_airflow examples/airflow/dags examples/airflow/tests
	$(AIRFLOW)/python -m unittest discover --start-directory examples/airflow/tests

$(AIRFLOW)/airflow:
	python3 -m venv $(@D)/..
	$(@D)/pip install --quiet apache-airflow-core==3.4.1 mypy==2.5.0

lint: $(GOLANGCI) $(PYTHON_TOOLS)/ruff lint-web
	go vet ./...
	$(GOLANGCI) run --allow-serial-runners ./...
	go run ./internal/reference -check
	$(PYTHON_TOOLS)/ruff check .
	$(PYTHON_TOOLS)/mypy --strict --cache-dir $(TOOLS)/mypy processors/script/python

web: $(NODE_MODULES)
	cd web && npm run --silent build

test-web: build servers chromium $(NODE_MODULES)
	go build -o bin/nats-server github.com/nats-io/nats-server/v2
	cd web && npm test

bench-web: build chromium $(NODE_MODULES)
	cd web && npm run bench

lint-web: $(NODE_MODULES)
	cd web && npm run --silent lint
	cd web && npm run --silent build -- --logLevel warn --outDir node_modules/.fresh
	@diff -rq web/dist web/node_modules/.fresh || { echo 'web/dist is stale: run make web'; exit 1; }

chromium:
	web/tests/install-chromium.sh

$(NODE_MODULES): web/package-lock.json
	cd web && npm ci --ignore-scripts

docs:
	go run ./internal/reference

dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; name=millrace-$(VERSION)-$$os-$${platform#*/}; \
		GOOS=$$os GOARCH=$${platform#*/} $(RELEASE) -o dist/$$name/ ./cmd/millrace; \
		git ls-files README.md CHANGELOG.md docs examples | tar -cf - -T - | tar -xf - -C dist/$$name; \
		if [ $$os = windows ]; then (cd dist && python3 -m zipfile -c $$name.zip $$name); else tar -czf dist/$$name.tar.gz -C dist $$name; fi; \
		rm -r dist/$$name; \
	done
	cd dist && sha256sum millrace-* > SHA256SUMS

$(GOLANGCI):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0

$(PYTHON_TOOLS)/ruff:
	python3 -m venv $(TOOLS)/python
	$(PYTHON_TOOLS)/pip install --quiet ruff==0.17.8 mypy==2.5.0
