package jsonschema

import (
	"errors"
	"net/mail"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/millrace/millrace/internal/javaregex"
	"github.com/millrace/millrace/internal/jsontree"
)

const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

func (k keyword) format() check {
	var test func(string) bool
	switch k.Text {
	case "date":
		test = isDate
	case "time":
		test = isTime
	case "date-time":
		test = func(text string) bool {
			date, clock, _ := strings.Cut(strings.ToUpper(strings.Replace(text, " ", "T", 1)), "T")
			return isDate(date) && isTime(clock)
		}
	case "email":
		test = func(text string) bool {
			address, err := mail.ParseAddress(text)
			domain := "." + text[strings.LastIndexByte(text, '@')+1:] + "."
			return err == nil && address.Name == "" && text == strings.Trim(text, " <>") &&
				!strings.Contains(domain, ".-") && !strings.Contains(domain, "-.")
		}
	case "hostname":
		test = isHostname
	case "ipv4", "ipv6":
		test = func(text string) bool {
			address, err := netip.ParseAddr(text)
			return err == nil && address.Zone() == "" && address.Is4() == (k.Text == "ipv4")
		}
	case "uri", "uri-reference":
		test = func(text string) bool {
			parsed, err := url.Parse(text)
			return err == nil && strings.Trim(text, alphanumeric+"-._~:/?#[]@!$&'()*+,;=%") == "" && (parsed.IsAbs() || k.Text != "uri")
		}
	case "uuid":
		test = func(text string) bool { return len(text) == 36 && uuid.Validate(text) == nil }
	case "json-pointer":
		test = func(text string) bool {
			return (text == "" || text[0] == '/') && strings.Count(text, "~") == strings.Count(text, "~0")+strings.Count(text, "~1")
		}
	case "regex":
		test = func(text string) bool { _, err := javaregex.Compile(text, 0); return err == nil }
	case "idn-email", "idn-hostname", "iri", "iri-reference", "uri-template", "relative-json-pointer", "duration":
		k.failf("the format %s: %w", k.Text, errors.ErrUnsupported)
		return nil
	default: // The specification leaves other names to the schema's author.
		return nil
	}
	return assert(jsontree.String, "must have the format "+k.Text, func(v *value) bool { return test(v.Text) })
}

func isDate(text string) bool {
	_, err := time.Parse(time.DateOnly, text)
	return err == nil
}

// isTime reads RFC 3339's full-time, which allows a leap second just before midnight in UTC.
func isTime(text string) bool {
	if len(text) < len("00:00:00Z") || text[2] != ':' || text[8] == ',' {
		return false
	}
	leap := text[6:8] == "60"
	if leap {
		text = text[:6] + "59" + text[8:]
	}
	clock, err := time.Parse("15:04:05Z07:00", strings.ToUpper(text))
	if offset := text[len(text)-5:]; offset[2] == ':' && text[len(text)-1] <= '9' && (offset[:2] > "23" || offset[3:] > "59") {
		return false
	}
	return err == nil && (!leap || clock.UTC().Format("15:04") == "23:59")
}

func isHostname(text string) bool {
	for label := range strings.SplitSeq(text, ".") {
		if label == "" || len(label) > 63 || strings.Trim(label, alphanumeric+"-") != "" || strings.Trim(label, "-") != label {
			return false
		}
	}
	return len(text) <= 253
}
