package transfer

import (
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/archive"
)

// TimeLayout is how attributes and properties spell the times of a file.
const TimeLayout = "2006-01-02T15:04:05-0700"

// The values of a Completion Strategy.
const (
	CompletionNone   = "None"
	CompletionMove   = "Move File"
	CompletionDelete = "Delete File"
)

// The ways in which a fetch fails because of the file.
var (
	NotFound         = flowfile.Relationship{Name: "not.found", Fails: true, Description: "There is no such file."}
	PermissionDenied = flowfile.Relationship{Name: "permission.denied", Fails: true, Description: "The file may not be read."}
)

// Completion binds the Completion Strategy.
func Completion(field *string) *flowfile.Property {
	return flowfile.OneOf(field, "Completion Strategy", CompletionNone, CompletionMove, CompletionDelete).Default(CompletionNone).
		Doc("What to do with the file once it has been fetched.")
}

// LogLevel binds one of NiFi's log levels.
func LogLevel(field *slog.Level, key string) *flowfile.Property {
	return flowfile.Choice(field, key,
		flowfile.Opt("TRACE", slog.LevelDebug), flowfile.Opt("DEBUG", slog.LevelDebug), flowfile.Opt("INFO", slog.LevelInfo),
		flowfile.Opt("WARN", slog.LevelWarn), flowfile.Opt("ERROR", slog.LevelError), flowfile.Opt("FATAL", slog.LevelError),
		flowfile.Opt("NONE", slog.Level(math.MinInt32)),
	).Default("ERROR")
}

// Directory evaluates a directory. Only the flow's own text may climb with "..": attributes come from outside.
func Directory(directory *flowfile.Value[string], f flowfile.File) (string, error) {
	climbing := ""
	path, err := directory.In(flowfile.Scope{File: f, Decorate: func(value string) string {
		if archive.Escapes(value) {
			climbing = value
		}
		return value
	}})
	if climbing != "" {
		return "", fmt.Errorf("the value %q leads out of the directory", climbing)
	}
	return path, err
}

// ConfiguredAt is when a processor came to be. Only an older FlowFile can have been written before a crash.
func ConfiguredAt(setup *flowfile.Setup) time.Time {
	if setup.Now != nil {
		return setup.Now()
	}
	return time.Now()
}

// ParsePermissions reads rw-r----- or 640, and gives nil for a blank.
func ParsePermissions(text string) (*fs.FileMode, error) {
	const all = "rwxrwxrwx"
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil
	}
	if octal, err := strconv.ParseUint(text, 8, 9); err == nil && len(text) == 3 {
		return new(fs.FileMode(octal)), nil
	}
	var mode fs.FileMode
	for i := range min(len(text), len(all)) {
		if mode <<= 1; text[i] == all[i] {
			mode |= 1
		}
	}
	if mode.String()[1:] != text {
		return nil, fmt.Errorf("%q is neither like rw-r----- nor like 640", text)
	}
	return &mode, nil
}
