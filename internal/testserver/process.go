package testserver

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// The binary is kept in the checkout's bin, so that it is linked again only when the code changes.
var build = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	family, err := os.Getwd()
	if err != nil {
		return "", err
	}
	root := filepath.Dir(string(bytes.TrimSpace(module)))
	binary := filepath.Join(root, "bin", "test", filepath.Base(family), "millrace")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, filepath.Join(root, "cmd", "millrace")).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return binary, nil
})

// Binary builds the millrace command, once, and returns its path. Call it before starting a clock.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := build()
	if err != nil {
		t.Fatalf("build millrace: %v", err)
	}
	return binary
}

// A Process is a child that ends with its test at the latest.
type Process struct {
	*exec.Cmd
	t       testing.TB
	log     string
	started time.Time
	done    chan struct{}

	// These are set when done is closed.
	err     error
	elapsed time.Duration
	peak    int64
}

// Run starts `millrace run` of a flow file with a data directory, parameters and further flags.
func Run(t testing.TB, flow, dataDir string, parameters map[string]string, flags ...string) *Process {
	t.Helper()
	arguments := append([]string{"run", flow, "--data", dataDir}, flags...)
	for name, value := range parameters {
		arguments = append(arguments, "--param", name+"="+value)
	}
	return Start(t, Binary(t), arguments...)
}

// Start starts any program.
func Start(t testing.TB, program string, arguments ...string) *Process {
	t.Helper()
	p := &Process{Cmd: exec.Command(program, arguments...), t: t, log: filepath.Join(t.TempDir(), "output"), done: make(chan struct{})}
	log, err := os.Create(p.log)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	p.Stdout, p.Stderr, p.started = log, log, time.Now()
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan error)
	go func() { exited <- p.Cmd.Wait() }()
	go p.watch(exited)
	t.Cleanup(func() { p.Kill() })
	return p
}

// watch samples the memory, because the peak that wait4 reports starts at the parent's.
func (p *Process) watch(exited <-chan error) {
	defer close(p.done)
	for tick := time.Tick(20 * time.Millisecond); ; {
		select {
		case p.err = <-exited:
			p.elapsed = time.Since(p.started)
			return
		case <-tick:
			p.peak = max(p.peak, PeakRSS(p.Process.Pid))
		}
	}
}

// PeakRSS is the most memory that a living process has had resident, in bytes. It is 0 except on Linux.
func PeakRSS(pid int) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes int64
	_, _ = fmt.Sscan(peak, &kilobytes)
	return kilobytes << 10
}

// Running tells whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Output is all that the process has printed so far.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.log)
	return string(output)
}

// Kill sends SIGKILL, waits for the end, and tells whether the signal found the process alive.
func (p *Process) Kill() bool {
	_ = p.Process.Kill() // it may have exited
	<-p.done
	return !p.ProcessState.Exited()
}

// Wait waits for the end. An error includes the output.
func (p *Process) Wait() error {
	if <-p.done; p.err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(p.Path), p.err, p.Output())
	}
	return nil
}

// Succeed waits for the end, fails the test unless the status is 0, and returns how long the process ran.
func (p *Process) Succeed() time.Duration {
	p.t.Helper()
	if err := p.Wait(); err != nil {
		p.t.Fatal(err)
	}
	return p.elapsed
}

// PeakRSS waits for the end and returns the peak resident memory in bytes, as of 20 ms before it at most.
func (p *Process) PeakRSS() int64 {
	<-p.done
	return p.peak
}
