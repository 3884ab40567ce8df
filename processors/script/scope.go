package script

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"sync"

	"github.com/millrace/millrace/flowfile"
)

const scopeDifference = "In a cluster, the code can use one scope of state: Scope.CLUSTER if its own file names that, and otherwise Scope.LOCAL."

// scopeOrComment also matches strings, so that a # or a scope inside one is passed over.
var scopeOrComment = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`#.*|(?s:""".*?"""|'''.*?''')|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\bScope\.(?:CLUSTER|LOCAL)\b`)
})

// chooseScope decides whether the nodes of a cluster share the processor's one state. The worker refuses the other scope.
func (r *runner) chooseScope(setup *flowfile.Setup) {
	if !setup.Clustered {
		return
	}
	file, _ := os.ReadFile(r.program.Path) // Starting reports a file that cannot be read.
	words := scopeOrComment().FindAllString(cmp.Or(r.program.Source, string(file)), -1)
	switch {
	case !slices.Contains(words, "Scope.CLUSTER"):
		r.program.Scope = "LOCAL"
	case slices.Contains(words, "Scope.LOCAL"):
		setup.Refuse("", fmt.Errorf("in a cluster, code that uses both Scope.CLUSTER and Scope.LOCAL: %w", flowfile.ErrUnsupported))
	default:
		r.program.Scope = "CLUSTER"
		setup.ShareState()
	}
}
