package processors_test

import (
	"path/filepath"
	"testing"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/processors"
)

// TestMostPublicFlowsAreSupported validates flows that NiFi's users have published. It never runs them.
func TestMostPublicFlowsAreSupported(t *testing.T) {
	paths, _ := filepath.Glob("../../shared/flows/public/*")
	if len(paths) == 0 {
		t.Skip("the public flows are not here")
	}
	components, supported := processors.All(), 0
	for _, path := range paths {
		flow, err := millrace.ReadFlow(path, millrace.ReadOptions{})
		if err != nil {
			t.Fatal(err)
		}
		if lacks := flow.Validate(components).Unsupported; len(lacks) > 0 {
			t.Logf("%s lacks %s", filepath.Base(path), lacks[0].Name)
		} else {
			supported++
		}
	}
	if t.Logf("%d of %d flows have nothing unsupported", supported, len(paths)); supported*100 < len(paths)*60 {
		t.Error("that is under 60%")
	}
}
