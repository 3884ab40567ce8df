package database

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const exampleURL = "jdbc:postgresql://host:5432/database"

// ServerURL is the common form //user:password@host:port,host:port/database?options.
type ServerURL struct {
	Hosts          []string // each host:port
	Database       string
	User, Password string
	Options        *Options
}

// ParseServerURL avoids net/url, which refuses host lists and quotes its input in errors.
func ParseServerURL(address, defaultPort string, login Login) (ServerURL, error) {
	location, query, _ := strings.Cut(address, "?")
	options, err := ParseOptions(query, login.Options)
	if err != nil {
		return ServerURL{}, err
	}
	u := ServerURL{Options: options, User: login.User, Password: login.Password}
	authority, path := "", location
	if rest, ok := strings.CutPrefix(location, "//"); ok {
		authority, path, _ = strings.Cut(rest, "/")
	}
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		user, password, hasPassword := strings.Cut(authority[:at], ":")
		u.User, authority = unescape(user, url.PathUnescape), authority[at+1:]
		if hasPassword {
			u.Password = unescape(password, url.PathUnescape)
		}
	}
	// A misplaced password would otherwise come back in "unknown database".
	if strings.ContainsAny(path, "=@/") {
		return ServerURL{}, errors.New("the URL's database name holds '=', '@' or '/'; options follow a '?', and such characters need percent-encoding")
	}
	u.Database = unescape(path, url.PathUnescape)
	for host := range strings.SplitSeq(authority, ",") {
		hostPort, err := WithPort(host, defaultPort)
		if err != nil {
			return ServerURL{}, err
		}
		u.Hosts = append(u.Hosts, hostPort)
	}
	u.User = options.Text("user", u.User)
	u.Password = options.Text("password", u.Password)
	return u, nil
}

// IsPasswordOption reports whether a URL option of this name holds a secret.
func IsPasswordOption(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, "password") || strings.HasSuffix(name, "pwd")
}

// Secrets returns the passwords that a URL holds, as they are written in it.
func Secrets(jdbcURL string) []string {
	var secrets []string
	for _, pair := range strings.FieldsFunc(jdbcURL, func(r rune) bool { return r == '?' || r == '&' || r == ';' }) {
		if name, value, _ := strings.Cut(pair, "="); IsPasswordOption(name) {
			secrets = append(secrets, value)
		}
	}
	location, _, _ := strings.Cut(jdbcURL, "?")
	_, location, _ = strings.Cut(location, "//")
	if at := strings.LastIndexByte(location, '@'); at >= 0 {
		if _, password, ok := strings.Cut(location[:at], ":"); ok {
			secrets = append(secrets, password)
		}
	}
	return secrets
}

// Target is the URL without its secrets and options.
func (u ServerURL) Target() string {
	return strings.Join(u.Hosts, ",") + "/" + u.Database
}

// WithPort checks a host, and adds the default port if it has none.
func WithPort(text, defaultPort string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.Trim(text, "[]"), defaultPort
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", errors.New("the URL's port is not a number up to 65535")
	}
	if host == "" {
		host = "localhost"
	}
	if !isWord(host) && net.ParseIP(host) == nil {
		return "", fmt.Errorf("the URL's host is neither a name nor an address, as in %s", exampleURL)
	}
	return net.JoinHostPort(host, port), nil
}

func isWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-", r)
	})
}

// unescape keeps text that is not valid percent-encoding, such as a bare % in a password.
func unescape(text string, decode func(string) (string, error)) string {
	if decoded, err := decode(text); err == nil {
		return decoded
	}
	return text
}

// Options hands out a URL's settings, ignoring the case of their names, and
// remembers which are left and the first that was malformed.
type Options struct {
	values map[string]option
	err    error
}

type option struct{ name, value string }

// NewOptions holds settings that are parsed already. Of two with the same name, that of the later map counts.
func NewOptions(layers ...map[string]string) *Options {
	o := &Options{values: map[string]option{}}
	for _, layer := range layers {
		for name, value := range layer {
			o.values[strings.ToLower(name)] = option{name, value}
		}
	}
	return o
}

// ParseOptions reads name=value pairs with & between them.
func ParseOptions(query string, defaults map[string]string) (*Options, error) {
	o := NewOptions(defaults)
	for pair := range strings.SplitSeq(query, "&") {
		// URLs copied out of XML keep their &amp;.
		name, value, hasValue := strings.Cut(strings.TrimPrefix(pair, "amp;"), "=")
		switch {
		case pair == "":
			continue
		case name == "ssl" && !hasValue:
			value = "true"
		case !hasValue || !isWord(name):
			return nil, errors.New("an option of the URL is not name=value; write & in a value as %26")
		}
		o.values[strings.ToLower(name)] = option{name, unescape(value, url.PathUnescape)}
	}
	return o, nil
}

// Take removes an option and returns its value.
func (o *Options) Take(name string) (string, bool) {
	key := strings.ToLower(name)
	found, ok := o.values[key]
	delete(o.values, key)
	return found.value, ok
}

// Text takes an option of any value.
func (o *Options) Text(name, fallback string) string {
	if value, ok := o.Take(name); ok {
		return value
	}
	return fallback
}

// Refuse notes a malformed option, for Finish to report.
func (o *Options) Refuse(name, want string) {
	if o.err == nil {
		o.err = fmt.Errorf("URL option %s must be %s", name, want)
	}
}

// Choice returns the allowed value that matches apart from case, '_' and '-'.
func (o *Options) Choice(name, fallback string, allowed ...string) string {
	value, ok := o.Take(name)
	if !ok {
		return fallback
	}
	plain := strings.NewReplacer("_", "", "-", "")
	for _, candidate := range allowed {
		if strings.EqualFold(plain.Replace(candidate), plain.Replace(value)) {
			return candidate
		}
	}
	o.Refuse(name, "one of "+strings.Join(allowed, ", "))
	return fallback
}

// Flag takes an option that is true or false.
func (o *Options) Flag(name string, fallback bool) bool {
	value := o.Choice(name, strconv.FormatBool(fallback), "true", "false", "yes", "no", "1", "0")
	return value == "true" || value == "yes" || value == "1"
}

// Duration takes an option that counts units of time.
func (o *Options) Duration(name string, unit, fallback time.Duration) time.Duration {
	value, ok := o.Take(name)
	if !ok {
		return fallback
	}
	count, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		o.Refuse(name, "a whole number")
	}
	return time.Duration(count) * unit
}

// Finish drops the options that only tune a Java driver, given as a list with
// spaces between, and refuses whatever else is left.
func (o *Options) Finish(javaOnly string) error {
	for name := range strings.FieldsSeq(javaOnly) {
		o.Take(name)
	}
	if o.err != nil || len(o.values) == 0 {
		return o.err
	}
	var names []string
	for _, key := range slices.Sorted(maps.Keys(o.values)) {
		names = append(names, o.values[key].name)
	}
	return &UnsupportedError{What: "URL option " + strings.Join(names, ", "), Hint: "check the spelling, or remove it"}
}
