// Package drill tests a cluster of real processes on a three-server NATS, through kills and partitions. It has only
// tests, which make test-cluster runs.
package drill
