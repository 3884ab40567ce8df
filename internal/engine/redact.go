package engine

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/flow"
)

// Mask stands in for a secret.
const Mask = flow.Mask

// redactor hides a flow's secrets, and the keys in any URL, in text.
type redactor struct{ secrets []string }

func newRedactor(secrets []string) *redactor {
	var forms []string
	for _, secret := range secrets {
		if strings.TrimSpace(secret) != "" {
			forms = append(forms, secret, url.QueryEscape(secret), url.PathEscape(secret))
		}
	}
	// The longest go first, so that a secret that contains another is hidden whole.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	return &redactor{slices.Compact(forms)}
}

// redact leaves a short secret alone inside a longer word, where hiding it would only give it away.
func (r *redactor) redact(text string) string {
	const distinctive = 8
	for _, secret := range r.secrets {
		for from := 0; ; {
			at := strings.Index(text[from:], secret)
			if at < 0 {
				break
			}
			start, end := from+at, from+at+len(secret)
			if len(secret) < distinctive && (insideWord(text, start) || insideWord(text, end)) {
				from = start + 1
				continue
			}
			text, from = text[:start]+Mask+text[end:], start+len(Mask)
		}
	}
	return flow.MaskURLKeys(text)
}

// insideWord reports whether a position lies inside a word.
func insideWord(text string, at int) bool {
	letter := func(b byte) bool { return b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z' }
	return at > 0 && at < len(text) && letter(text[at-1]) && letter(text[at])
}

// withoutURLPasswords masks the URLs that a message quotes from a component's properties and parameters.
func (c *config) withoutURLPasswords(message string) string {
	values := slices.Collect(maps.Values(c.properties))
	for _, parameter := range c.parameters {
		values = append(values, parameter.value.Value)
	}
	for _, value := range values {
		if masked := flow.MaskURL(value); masked != value {
			message = strings.ReplaceAll(message, value, masked)
		}
	}
	return message
}

// Redact hides the flow's secrets in text.
func (e *Engine) Redact(text string) string { return e.logs.redact(text) }
