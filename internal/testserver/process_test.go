package testserver

import (
	"runtime"
	"strings"
	"testing"
)

func TestKillTellsWhetherTheProcessWasAlive(t *testing.T) {
	if !Start(t, "sleep", "60").Kill() {
		t.Error("a sleeping process was not killed")
	}
	p := Start(t, "sh", "-c", "sleep 0.2; echo cause; exit 3")
	if err := p.Wait(); err == nil || !strings.Contains(err.Error(), "cause") {
		t.Errorf("got %v, want an error with the output", err)
	}
	if p.Running() || p.Kill() {
		t.Error("a process that had exited counts as alive")
	}
	if runtime.GOOS == "linux" && p.PeakRSS() == 0 {
		t.Error("no memory was measured")
	}
}
