package kafka

import (
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func spellJAAS(options map[string]string) string {
	text := "Module required"
	for name, value := range options {
		text += "\n " + name + ` = "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value) + `"`
	}
	return text + ";"
}

func TestJAASKeepsAnyValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOf(rapid.StringMatching(`[a-zA-Z_.]{1,8}`), rapid.StringMatching(`[n"'\\;= \né$]{0,10}`)).Draw(t, "options")
		if got, err := parseJAAS(spellJAAS(want)); err != nil || !maps.Equal(got, want) {
			t.Fatalf("got %q and %v", got, err)
		}
	})
}

func FuzzJAAS(f *testing.F) {
	for _, seed := range []string{`M required a=true b="x\"" c='y';`, `M required;`, `M required a=; N required;`, `M required a="\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		options, err := parseJAAS(text)
		if err != nil {
			return
		}
		if again, err := parseJAAS(spellJAAS(options)); err != nil || !maps.Equal(again, options) {
			t.Fatalf("%q became %q, with %v", options, again, err)
		}
	})
}
