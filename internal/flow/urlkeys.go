package flow

import (
	"slices"
	"strings"
)

// MaskURLKeys returns text with Mask for each key, token or password that is an option of a URL in it.
func MaskURLKeys(text string) string {
	at := strings.Index(text, "://")
	if at < 0 {
		return text
	}
	var masked strings.Builder
	copied := 0
	for {
		equals := strings.IndexByte(text[at:], '=')
		if equals < 0 {
			break
		}
		name := text[at : at+equals]
		at += equals + 1
		separator := strings.LastIndexAny(name, "?&;#")
		if separator < 0 || !namesSecret(name[separator+1:]) {
			continue
		}
		if value := optionValue(text[at:]); value != "" {
			masked.WriteString(text[copied:at])
			masked.WriteString(Mask)
			at += len(value)
			copied = at
		}
	}
	if copied == 0 {
		return text
	}
	return masked.String() + text[copied:]
}

// optionValue returns the value with which text begins, unless it comes from a parameter or an expression.
func optionValue(text string) string {
	if strings.HasPrefix(text, "${") || strings.HasPrefix(text, "#{") {
		return ""
	}
	if end := strings.IndexByte(text, '}'); end > 0 && text[0] == '{' {
		return text[:end+1]
	}
	end := strings.IndexAny(text, "&;\"<> \t\r\n")
	if end < 0 {
		return text
	}
	if text[end] == ' ' { // the punctuation of a message
		return strings.TrimRight(text[:end], ":,")
	}
	return text[:end]
}

func namesSecret(option string) bool {
	if strings.ContainsAny(option, " /") {
		return false
	}
	name := strings.ToLower(strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == '.' {
			return -1
		}
		return r
	}, option))
	ends := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	if before, isToken := strings.CutSuffix(name, "token"); isToken {
		// These say where a listing goes on.
		return !slices.Contains([]string{"page", "nextpage", "next", "pagination", "continuation", "sync", "$skip", "$delta"}, before)
	}
	return slices.Contains([]string{"key", "sig", "auth", "authorization", "jwt", "pass", "appid"}, name) || slices.ContainsFunc([]string{
		"password", "passwd", "pwd", "secret", "signature", "credential", "credentials",
		"apikey", "appkey", "authkey", "accesskey", "accountkey", "secretkey", "privatekey", "subscriptionkey",
	}, ends)
}
