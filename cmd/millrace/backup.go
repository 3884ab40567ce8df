package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/repository"
)

const apiKeyVariable = "MILLRACE_API_KEY"

func dataOptions(cmd *cobra.Command, dataDir string) millrace.Options {
	return millrace.Options{DataDir: dataDir, Key: os.Getenv(keyVariable), Components: componentsOf(cmd)}
}

// dataFailure leaves a missing file or directory as wrong usage.
func dataFailure(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return failure(err)
}

func backupCommand() *cobra.Command {
	var dataDir, server string
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a data directory into one file",
		Long: `Backup writes the flow, its queues, state, runs, provenance, assets and accounts to
FILE, which must not exist. It also holds the data directory's key to its secrets.

To back up a running server, give --server, and an administrator's API key in
` + apiKeyVariable + `. --data must still name its directory, for the key.`,
		Example: "  millrace backup monday.tar.gz --data /var/lib/millrace --server http://127.0.0.1:8080",
		Args:    needs("the file to write", 1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			err := writeWhole(args[0], func(out io.Writer) error {
				if server != "" {
					return fetchBackup(cmd, server, dataDir, out)
				}
				return millrace.Backup(cmd.Context(), dataOptions(cmd, dataDir), out)
			})
			if errors.Is(err, millrace.ErrInUse) {
				err = fmt.Errorf("%w\nTo back up a running server, add --server with its URL", err)
			}
			if err != nil {
				return dataFailure(err)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "Wrote", args[0])
			return err
		},
	}
	addDataFlag(cmd, &dataDir)
	cmd.Flags().StringVar(&server, "server", "", "the `URL` of the server that has the data directory open")
	return cmd
}

// writeWhole leaves at path either all that write gives, durably, or nothing.
func writeWhole(path string, write func(io.Writer) error) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists, and a backup replaces nothing", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.part")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := cmp.Or(write(draft), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func fetchBackup(cmd *cobra.Command, server, dataDir string, out io.Writer) error {
	response, err := requestBackup(cmd.Context(), server, dataDir)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	keyDigest := response.Header.Get(repository.KeyDigestHeader)
	if keyDigest == "" {
		cmd.PrintErrf("The server has its key from %s, and restoring will need the same.\n", keyVariable)
	}
	return repository.CopyBackup(out, response.Body, dataDir, keyDigest)
}

func requestBackup(ctx context.Context, server, dataDir string) (*http.Response, error) {
	key := os.Getenv(apiKeyVariable)
	if key == "" {
		return nil, errors.New("--server needs an administrator's API key in " + apiKeyVariable)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(server, "/")+"/api/v1/backup", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	trusted, err := x509.SystemCertPool()
	if err != nil {
		trusted = x509.NewCertPool()
	}
	if own, err := os.ReadFile(filepath.Join(dataDir, certificateFile)); err == nil {
		trusted.AppendCertsFromPEM(own)
	}
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 500)) // the status says enough without it
		return nil, errors.Join(fmt.Errorf("the server answered %s: %s", response.Status, printable(string(reason))), response.Body.Close())
	}
	return response, nil
}

func restoreCommand() *cobra.Command {
	var dataDir string
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a data directory from a backup",
		Long: `Restore unpacks a backup into a data directory that is new or empty, and checks it.
Work that was queued when the backup was made is done again when it is next used.`,
		Example: "  millrace restore monday.tar.gz --data ./restored",
		Args:    needs("one backup file", 1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			found, err := millrace.Restore(dataOptions(cmd, dataDir), file)
			if found.Detached {
				return printInventory(cmd, "Restored "+dataDir+" as a lone server, without the FlowFiles of its cluster's other nodes", found, err)
			}
			return printInventory(cmd, "Restored "+dataDir, found, err)
		},
	}
	addDataFlag(cmd, &dataDir)
	return cmd
}

func checkCommand() *cobra.Command {
	var dataDir string
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Verify a data directory",
		Long: `Check verifies a data directory that is not in use: the database, every queued
FlowFile, the size of each content file, and that the flow can be decrypted.
It exits with 1 if it finds damage, and repairs nothing.`,
		Args: needs("no arguments", 0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			found, err := millrace.Check(dataOptions(cmd, dataDir))
			return printInventory(cmd, dataDir+" is sound", found, err)
		},
	}
	addDataFlag(cmd, &dataDir)
	return cmd
}

func printInventory(cmd *cobra.Command, verdict string, found millrace.Inventory, err error) error {
	if err != nil {
		return dataFailure(err)
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s. Processors: %d. Revisions: %d. FlowFiles: %d, of %d bytes.\n",
		verdict, found.Processors, found.Revisions, found.FlowFiles, found.ContentBytes)
	return err
}
