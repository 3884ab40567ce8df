# millrace test examples/follow-tables.test.yaml
flow: follow-tables.yaml
tests:
  - name: one table's failure fails the run
    mocks:
      follow:
        - {attributes: {sync.table: customers}}
        - {attributes: {sync.table: orders}, relationship: failure}
    verdict: failed
