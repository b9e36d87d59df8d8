# `make help` lists the targets. PG_CONFIG names the server to build for; PG=18 picks one by version.

.DEFAULT_GOAL := build
.NOTPARALLEL:
.PHONY: help all build install uninstall package stand-in demo psql test test-core test-cluster test-stand-in test-clients \
	test-checked test-more-clients test-pgrx test-failover test-citus test-monitoring test-setup \
	test-all simulate soak bench upgrade-script clippy lint clean

export PG PG_CONFIG DESTDIR

MAJORS := 14 15 16 17 18
SCHEDULES := 1000000
KILLS := 100

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 19

all: build ## the same as build; pgxn asks for it

build: ## build the extension
	@scripts/build

install: ## install into the PG_CONFIG server, building first if needed
	@scripts/install

uninstall: ## remove the files that install wrote
	@scripts/uninstall

package: ## write a .deb and a tarball into dist/
	@scripts/package

stand-in: ## write sql/stand_in.sql and dist/stand_in_tools.sql; needs no Rust and no server
	@scripts/stand-in

demo: ## insert and decode rows on a throwaway cluster
	@scripts/sandbox scripts/throwaway --echo-queries --quiet --file examples/demo.sql

psql: ## open a prompt on a throwaway cluster
	@scripts/sandbox scripts/throwaway

test: ## run every test, on one PostgreSQL version
	@scripts/need tests python node
	@$(MAKE) --no-print-directory test-core test-cluster test-stand-in test-clients

test-core: ## the tests that need no server: properties, simulation, loom
	@scripts/need compiler
	cargo test --locked --profile quick --lib
	cargo test --locked --profile quick --lib --features loom loom

test-cluster: ## the tests on real servers; ONLY=word picks some by name
	@scripts/need tests
	@scripts/sandbox scripts/cargo-test cluster --test-threads 12 $(ONLY)

test-stand-in: ## the tests of feeds, partitions and adoption again, on the stand-in; ONLY=word picks some
	@scripts/need tests
	@scripts/test-stand-in $(ONLY)

test-checked: ## the same tests on a PostgreSQL that is built with assertions; needs Debian
	@checked=$$(scripts/checked-postgres) && . scripts/common.sh && \
		CARGO_TARGET_DIR=$$TARGET/checked $(MAKE) --no-print-directory test-cluster PG= PG_CONFIG=$$checked

test-clients: ## the recipes for SQLAlchemy, Django, node-postgres and PgBouncer, and adoption under Django
	@scripts/need-clients clients
	@scripts/sandbox scripts/cargo-test clients --skip more:: $(ONLY)

test-more-clients: ## the recipes for all other clients
	@scripts/need-clients more-clients
	@scripts/sandbox scripts/cargo-test clients more::$(ONLY)

test-pgrx: ## installing from a git clone, and with cargo pgrx install and cargo pgrx package
	@scripts/test-pgrx

test-failover: ## automatic failover under load
	@scripts/need-failover
	@scripts/sandbox scripts/cargo-test failover --test-threads 1 $(ONLY)

test-citus: ## distributed tables; the PG_CONFIG server must have Citus
	@scripts/need tests
	@scripts/sandbox scripts/cargo-test citus $(ONLY)

test-monitoring: ## the monitoring examples, with the real programs
	@scripts/need-monitoring
	@scripts/sandbox scripts/cargo-test monitoring $(ONLY)

test-setup: ## as root: prove in a chroot that no target changes the system
	@scripts/test-setup

test-all: ## `test` on PostgreSQL 14 to 18, pg_upgrade from 14 to 18, and the slower tests once
	@$(MAKE) test-core
	@for major in $(MAJORS); do $(MAKE) test-cluster test-stand-in test-clients PG=$$major PG_CONFIG= || exit; done
	@scripts/test-upgrade $(firstword $(MAJORS)) $(lastword $(MAJORS))
	@$(MAKE) test-more-clients test-pgrx test-monitoring

simulate: ## run SCHEDULES simulated schedules, or the one with SEED=n
	@scripts/need compiler
	SCHEDULES=$(SCHEDULES) SEED=$(SEED) cargo test --locked --profile quick --lib simulation

soak: ## kill a loaded server KILLS times, then check every ID
	@scripts/need tests
	@scripts/sandbox cargo run --locked -p cluster-tests --bin soak -- $(KILLS) $(SEED)

bench: ## compare with bigserial and others; ONLY=word picks some rows
	@SNOWFLAKE_ID_PROFILE=release scripts/sandbox cargo run --locked -p bench -- $(ONLY)

upgrade-script: ## write the upgrade script of the release in progress
	@scripts/need compiler
	@cargo run --locked --quiet -p cluster-tests --bin upgrade-script

clippy: ## only clippy, for the PG_CONFIG server
	@scripts/lint clippy

lint: ## rustfmt, clippy, shellcheck, actionlint, mypy, javac, tsc, go vet and gofmt
	@scripts/lint

clean: ## remove build output and the private PostgreSQL copies
	cargo clean
	@. scripts/common.sh && rm -rf dist "$$WORK"
