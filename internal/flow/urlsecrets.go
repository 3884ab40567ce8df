package flow

import (
	"regexp"
	"strings"
	"sync"
)

var urlPatterns = sync.OnceValue(func() (patterns struct {
	start, reference, webPort *regexp.Regexp
	passwords                 []*regexp.Regexp
}) {
	patterns.start = regexp.MustCompile(`(?i)^\s*(jdbc:|[a-z][a-z0-9+.-]*://)`)
	patterns.reference = regexp.MustCompile(`^[#$]\{[^{}:]+\}$`)
	// In a web address, an @ after the port and a slash belongs to the path.
	patterns.webPort = regexp.MustCompile(`(?i)^\s*https?://[^/:]*:(\d+|[#$]\{[^{}]+\})/`)
	// Each has three groups, of which the second is the password.
	patterns.passwords = []*regexp.Regexp{
		regexp.MustCompile(`(?i)((?:password|pwd)=)(\{[^}]*\}|[^&;]+)()`),
		regexp.MustCompile(`^([^/]*//[^/:?;]*:)([^?;]+)(@)`),
		regexp.MustCompile(`(?i)^(\s*jdbc:oracle:\w+:[^/@]+/)(.+)(@)`),
	}
	return patterns
})

// MaskURL returns a value that is a URL with Mask for each password, key and token in it, and any other value as it is.
// The name of a parameter, a variable or an attribute is no password.
func MaskURL(value string) string {
	if !strings.ContainsAny(value, "@=") || !strings.Contains(value, ":") || !urlPatterns().start.MatchString(value) {
		return value
	}
	for _, pattern := range urlPatterns().passwords {
		value = pattern.ReplaceAllStringFunc(value, func(match string) string {
			parts := pattern.FindStringSubmatch(match)
			if urlPatterns().reference.MatchString(parts[2]) || urlPatterns().webPort.MatchString(match) {
				return match
			}
			return parts[1] + Mask + parts[3]
		})
	}
	return MaskURLKeys(value)
}

// MaskURLs applies MaskURL, in place, to every property, parameter and variable.
func (d *Document) MaskURLs() {
	maskAll := func(values map[string]string) {
		for key, value := range values {
			values[key] = MaskURL(value)
		}
	}
	for c := range d.configured() {
		maskAll(c.properties)
	}
	for g := range d.Root.AllGroups() {
		maskAll(g.Variables)
	}
	for _, context := range d.ParameterContexts {
		for _, p := range context.Parameters {
			if p.Value != nil {
				p.Value = new(MaskURL(*p.Value))
			}
		}
	}
}
