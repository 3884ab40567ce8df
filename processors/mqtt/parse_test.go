package mqtt

import (
	"bytes"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTopicsAndFilters(t *testing.T) {
	for text, want := range map[string][2]bool{
		"a/b": {true, true}, "/": {true, true}, "a/+/c": {false, true}, "#": {false, true},
		"": {}, "a/#/c": {}, "a+": {}, "a\x00": {}, "\xff": {}, strings.Repeat("a", 1<<16): {},
	} {
		_, topicErr := parseTopic(text)
		_, filterErr := parseFilter(text)
		if got := [2]bool{topicErr == nil, filterErr == nil}; got != want {
			t.Errorf("%.20q as a topic: %v; as a filter: %v", text, topicErr, filterErr)
		}
	}
}

func FuzzPlainTextUndoesQuoting(f *testing.F) {
	for _, seed := range []string{"\n", `a|b\n`, "[*]", `\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := plainText(regexp.QuoteMeta(text)); utf8.ValidString(text) && (err != nil || got != text) {
			t.Fatalf("%q came back as %q, %v", text, got, err)
		}
	})
}

func FuzzWhatABrokerSends(f *testing.F) {
	for _, seed := range []string{"\x20\x02\x00\x00", "\x20\x06\x00\x00\x03\x21\x00\x14", "\x32\x07\x00\x01a\x00\x01\x00x", "\x90\x02\x00\x01", "\xe0\x01\x8e", "HTTP/1.1 400"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) > 2 && data[1] > 127 && data[2] > 127 {
			t.Skip("a length of megabytes only makes it slow")
		}
		for _, c := range []codec{codec3{}, codec5{}} {
			if p, err := c.read(bytes.NewReader(data)); err == nil && p.kind != data[0]>>4 {
				t.Fatalf("%T read %x as kind %d", c, data, p.kind)
			}
		}
	})
}
