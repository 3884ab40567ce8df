package email

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/testserver"
)

const toFiles = `flowContents:
  processors:
    - name: fetch
      type: %s
      properties: {%s, Host Name: 127.0.0.1, User Name: %s, Password: '%s', Delete Messages: true, Fetch Size: 3}
    - name: store
      type: PutFile
      properties: {Directory: %q, Conflict Resolution Strategy: replace}
  connections:
    - {source: fetch, destination: store, selectedRelationships: [success]}
`

func TestKillsLoseAndDoubleNothing(t *testing.T) {
	for component, settings := range map[string]string{"ConsumePOP3": "Port: 26510", "ConsumeIMAP": "Port: 26512, Use SSL: false"} {
		t.Run(component, func(t *testing.T) {
			m := newMaildir(t)
			want := m.deliver("", 2000, "")
			flow, data, out := filepath.Join(t.TempDir(), "flow.yaml"), t.TempDir(), t.TempDir()
			m.must(os.WriteFile(flow, fmt.Appendf(nil, toFiles, component, settings, m.user, password, out), 0o600))
			stored := func() []string { paths, _ := filepath.Glob(out + "/[^.]*"); return paths }
			kills := 0
			for _, count := range []int{1, 200, 500, 900, 1400, 1900} {
				run := testserver.Run(t, flow, data, nil)
				for run.Running() && len(stored()) < count {
					time.Sleep(2 * time.Millisecond)
				}
				if run.Kill() {
					kills++
				}
			}
			for range 2 { // The first may only finish the interrupted run.
				testserver.Run(t, flow, data, nil).Succeed()
			}
			var got []string
			for _, path := range stored() {
				content, err := os.ReadFile(path)
				m.must(err)
				got = append(got, string(content))
			}
			slices.Sort(got)
			if slices.Sort(want); !slices.Equal(got, want) || kills == 0 {
				t.Errorf("got %d messages of %d, after %d kills", len(got), len(want), kills)
			}
			t.Logf("%d kills", kills)
			m.wantFiles("[cn][ue][rw]/*", 0)
		})
	}
}
