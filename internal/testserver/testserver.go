// Package testserver helps the tests of a connector family, which run in the family's directory against the server
// of its testdata/server.sh. The shell functions for that script are in common.sh.
package testserver

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// Need skips the test unless the family's server has been started for it.
func Need(t testing.TB) {
	t.Helper()
	if os.Getenv("MILLRACE_TEST_CONNECTORS") == "" {
		t.Skip("needs a server: run make test-connectors")
	}
}

// Do runs testdata/server.sh and returns what it printed, trimmed.
func Do(t testing.TB, arguments ...string) string {
	t.Helper()
	cmd, problems := exec.Command("testdata/server.sh", arguments...), &bytes.Buffer{}
	cmd.Stderr = problems
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("server.sh %s: %v\n%s%s", strings.Join(arguments, " "), err, output, problems)
	}
	return strings.TrimSpace(string(output))
}

// Eventually repeats try until it succeeds, and fails the test with its last error after a minute.
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	err := try()
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); err = try() {
		time.Sleep(20 * time.Millisecond)
	}
	if err != nil {
		t.Fatal(err)
	}
}
