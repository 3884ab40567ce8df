package flow_test

import (
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/flow"
)

func TestMaskURL(t *testing.T) {
	for value, want := range map[string]string{
		"jdbc:mysql://db/mill?user=mill&password=mill&ssl=true": "jdbc:mysql://db/mill?user=mill&password=********&ssl=true",
		"jdbc:postgresql://mill:p@ss@db:5432/mill":              "jdbc:postgresql://mill:********@db:5432/mill",
		"jdbc:sqlserver://db:1433;user=a@b;Password={a;b};x=1":  "jdbc:sqlserver://db:1433;user=a@b;Password=********;x=1",
		"jdbc:oracle:thin:scott/tiger@db:1521:orcl":             "jdbc:oracle:thin:scott/********@db:1521:orcl",
		"jdbc:mysql://db/mill?password=#{secret}":               "jdbc:mysql://db/mill?password=#{secret}",
		"https://db:8443/find?mail=a@b":                         "https://db:8443/find?mail=a@b",
		"mongodb://${user}:${password}@${host}/":                "mongodb://${user}:${password}@${host}/",
		"jdbc:mysql://db/mill?password=${literal('x'):trim()}":  "jdbc:mysql://db/mill?password=********",
		"https://api:8443/users/a@b":                            "https://api:8443/users/a@b",
		"https://${host}:${port}/users/a@b":                     "https://${host}:${port}/users/a@b",
		"https://mill:8443@api/users":                           "https://mill:********@api/users",
		"https://api/v1?api_key=k1&page=2&Access-Token=a.b==":   "https://api/v1?api_key=********&page=2&Access-Token=********",
		"https://api/v1?X-Amz-Signature=5f&sig=a%2B&key=k":      "https://api/v1?X-Amz-Signature=********&sig=********&key=********",
		"https://api/v1?token=${token:urlEncode()}&key=#{key}":  "https://api/v1?token=${token:urlEncode()}&key=#{key}",
		"https://api/v1?pageToken=7&sort_key=id&monkey=1&key=":  "https://api/v1?pageToken=7&sort_key=id&monkey=1&key=",
		"UPDATE users SET password=:new":                        "UPDATE users SET password=:new",
	} {
		if got := flow.MaskURL(value); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestMaskURLKeysInAMessage(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://api/v1?token=t1": EOF`:                      `Get "https://api/v1?token=********": EOF`,
		"http://a?apikey=1: sent to http://b?n=1&client_secret=2": "http://a?apikey=********: sent to http://b?n=1&client_secret=********",
		"http://a refused the row with key=7":                     "http://a refused the row with key=7",
	} {
		if got := flow.MaskURLKeys(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzMaskURLKeys(f *testing.F) {
	f.Add("https://api/v1?a=1&token={x}&key=, b")
	f.Fuzz(func(t *testing.T, text string) {
		if masked := flow.MaskURLKeys(text); masked != text && !strings.Contains(masked, "="+flow.Mask) {
			t.Errorf("%q became %q", text, masked)
		}
		if masked := flow.MaskURLKeys(text + "} http://a?token=s3cret"); strings.HasSuffix(masked, "s3cret") {
			t.Errorf("the token is left in %q", masked)
		}
	})
}
