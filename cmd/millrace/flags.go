package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/flowfile"
)

// Environment variables for secrets, which a command line would show to other users.
const (
	keyVariable     = "MILLRACE_KEY"
	nifiKeyVariable = "MILLRACE_NIFI_KEY"
)

// engineFlags are those of the commands that open a data directory and may load a flow into it.
type engineFlags struct {
	parameterFlags
	dataDir             string
	discard             bool
	blockedAfter        time.Duration
	provenanceAge       time.Duration
	provenanceSize      string
	logLevel, logFormat string
	cluster             *millrace.ClusterOptions
}

func addDataFlag(cmd *cobra.Command, dataDir *string) {
	cmd.Flags().StringVar(dataDir, "data", "./millrace-data", "`directory` for queues, state, runs and provenance")
}

func (f *engineFlags) addTo(cmd *cobra.Command) {
	f.parameterFlags.addTo(cmd)
	addDataFlag(cmd, &f.dataDir)
	flags := cmd.Flags()
	flags.BoolVar(&f.discard, "discard", false, "cancel unfinished runs, and give up FlowFiles and state that the flow has no place for")
	flags.DurationVar(&f.blockedAfter, "blocked-after", time.Minute, "fail a run that cannot advance for this long")
	flags.DurationVar(&f.provenanceAge, "provenance-age", 30*24*time.Hour, "keep provenance for this long")
	flags.StringVar(&f.provenanceSize, "provenance-size", "1 GB", "keep provenance up to this `size`")
	flags.StringVar(&f.logLevel, "log-level", "info", "`level` of the log: debug, info, warn or error")
	flags.StringVar(&f.logFormat, "log-format", "text", "`format` of the log: text or json")
}

func (f *engineFlags) logger(cmd *cobra.Command) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil {
		return nil, fmt.Errorf("--log-level %q is not debug, info, warn or error", f.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	switch f.logFormat {
	case "text":
		return slog.New(newLineHandler(cmd.ErrOrStderr(), level)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options)), nil
	}
	return nil, fmt.Errorf("--log-format %q is not text or json", f.logFormat)
}

func (f *engineFlags) open(cmd *cobra.Command, log *slog.Logger) (*millrace.Engine, error) {
	size, err := flowfile.ParseDataSize(f.provenanceSize)
	if err != nil {
		return nil, fmt.Errorf("--provenance-size: %w", err)
	}
	if f.blockedAfter <= 0 || f.provenanceAge <= 0 || size <= 0 {
		return nil, errors.New("--blocked-after, --provenance-age and --provenance-size must be more than zero")
	}
	return millrace.Open(millrace.Options{
		DataDir: f.dataDir, Components: componentsOf(cmd), Log: log, Key: os.Getenv(keyVariable),
		BlockedAfter: f.blockedAfter, ProvenanceAge: f.provenanceAge, ProvenanceSize: size, Cluster: f.cluster,
	})
}

// openWith opens the data directory and loads a flow, if there is one. The flow is read first, so that a slip in its
// name leaves no directory behind.
func (f *engineFlags) openWith(cmd *cobra.Command, args []string, log *slog.Logger, start bool) (*millrace.Engine, error) {
	if len(args) == 0 {
		if len(f.values)+len(f.files) > 0 || f.discard {
			return nil, errors.New("--param, --param-file and --discard need a FLOW")
		}
		return f.open(cmd, log)
	}
	flow, err := f.readFlow(args[0], func(warning string) { log.Warn(warning) })
	if err != nil {
		return nil, err
	}
	cannotRun := func(faults error) error { return fmt.Errorf("%s cannot run:\n%w", args[0], faults) }
	// A node that joined and then ended would leave the others waiting for it.
	if f.cluster != nil {
		if faults := flow.Check(componentsOf(cmd)); faults != nil {
			return nil, failure(cannotRun(faults))
		}
	}
	engine, err := f.open(cmd, log)
	if err != nil {
		return nil, err
	}
	if err = engine.Load(cmd.Context(), flow, millrace.LoadOptions{Start: start, Discard: f.discard}); err == nil {
		return engine, nil
	}
	if faults, ok := errors.AsType[millrace.Faults](err); ok {
		err = cannotRun(faults)
	} else if _, ok := errors.AsType[millrace.OrphanError](err); ok {
		err = fmt.Errorf("%s holds another flow, or another version of this one: %w\nGive this flow its own --data, or add --discard", f.dataDir, err)
	} else if _, ok := errors.AsType[millrace.ParameterError](err); ok {
		err = fmt.Errorf("%w\nFinish it with those values first, or use another --data, or give it up with --discard", err)
	}
	return nil, failure(errors.Join(err, engine.Close()))
}
