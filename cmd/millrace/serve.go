package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/web"
)

const (
	usernameVariable = "MILLRACE_USERNAME"
	passwordVariable = "MILLRACE_PASSWORD"
)

type serveFlags struct {
	engineFlags
	listenFlags
	clusterFlags
	headless, behindProxy bool
	pathPrefix            string
	tokenLifetime         time.Duration
}

func serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve [FLOW]",
		Short: "Run schedules, and serve the API and the canvas",
		Long: `Serve runs schedules and answers HTTP until it is interrupted. A FLOW replaces the
stored flow, keeps its queues and state, and is started. Without one, the stored
flow goes on as it was left.

Login is always on. ` + usernameVariable + ` and ` + passwordVariable + ` give an
administrator; without them, the first start makes one and shows the password once.

With --cluster, the servers that share a NATS and a ` + keyVariable + ` run one flow.

` + parameterHelp,
		Example: "  millrace serve copy.yaml --listen 0.0.0.0:8443 --host flows.example.org",
		Args:    needs("at most one flow file", 0, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return flags.serve(cmd, args, nil) },
	}
	flags.addTo(cmd)
	flags.clusterFlags.addTo(cmd)
	return cmd
}

func (f *serveFlags) addTo(cmd *cobra.Command) {
	f.engineFlags.addTo(cmd)
	f.listenFlags.addTo(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.headless, "headless", false, "leave out the canvas")
	flags.StringVar(&f.pathPrefix, "path-prefix", "", "the `path` under which a reverse proxy shows the server, such as /millrace")
	flags.BoolVar(&f.behindProxy, "behind-proxy", false, "take the client's address from X-Forwarded-For")
	flags.DurationVar(&f.tokenLifetime, "token-lifetime", 8*time.Hour, "how long a login lasts")
}

// serve calls ready, which may be nil, once the server takes requests at origin.
func (f *serveFlags) serve(cmd *cobra.Command, args []string, ready func(handler *millrace.Handler, origin string)) error {
	log, err := f.logger(cmd)
	if err != nil {
		return err
	}
	options, err := f.handlerOptions()
	if err != nil {
		return err
	}
	// The port comes first, so that a server that cannot have it changes nothing.
	listener, err := f.listen(cmd)
	if err != nil {
		return err
	}
	defer listener.Close()
	if cmd.Flags().Lookup("cluster") != nil {
		if f.cluster, err = f.clusterOptions(listener, f.names()); err != nil {
			return err
		}
	}
	engine, err := f.openWith(cmd, args, log, true)
	if err != nil {
		return err
	}
	server := &http.Server{
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 10 * time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	if server.TLSConfig, err = f.tlsConfig(f.dataDir); err != nil {
		return errors.Join(err, engine.Close())
	}
	handler, err := engine.Handler(options)
	if err != nil {
		return errors.Join(err, engine.Close())
	}
	server.Handler = handler
	if username, password, made := handler.GeneratedLogin(); made {
		cmd.PrintErrf("Log in as %s with the password %s\nIt is shown only this once.\n", username, password)
	}
	engine.Start()
	stopped := make(chan error, 1)
	go func() {
		if server.TLSConfig != nil {
			stopped <- server.ServeTLS(listener, "", "")
		} else {
			stopped <- server.Serve(listener)
		}
	}()
	releaseStartUpCode()
	origin := f.origin(listener)
	if log.Info("ready", "url", origin+f.pathPrefix, "data", f.dataDir); ready != nil {
		ready(handler, origin)
	}
	select {
	case <-cmd.Context().Done():
		log.Info("stopping")
	case <-engine.Halted():
	case err = <-stopped:
	}
	handler.Drain()
	finishRequests(server)
	if err = cmp.Or(engine.Close(), err); err != nil {
		return failure(err)
	}
	return nil
}

func (f *serveFlags) handlerOptions() (millrace.HandlerOptions, error) {
	options := millrace.HandlerOptions{
		Username: os.Getenv(usernameVariable), Password: os.Getenv(passwordVariable), TokenLifetime: f.tokenLifetime,
		Hosts: f.names(), PathPrefix: f.pathPrefix, BehindProxy: f.behindProxy,
	}
	if !f.headless {
		options.Canvas = web.Files()
	}
	if f.tokenLifetime < time.Second {
		return options, errors.New("--token-lifetime must be at least 1s")
	}
	// A flow's expressions and commands see the environment.
	return options, os.Unsetenv(passwordVariable)
}

func finishRequests(server *http.Server) {
	const grace = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		_ = server.Close() // the process is ending
	}
}
