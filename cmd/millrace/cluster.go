package main

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace"
)

// clusterVariable stands in for --cluster when the address holds a password.
const clusterVariable = "MILLRACE_CLUSTER"

type clusterFlags struct{ options millrace.ClusterOptions }

func (f *clusterFlags) addTo(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &f.options
	flags.StringVar(&o.URL, "cluster", "", "join the cluster on these NATS `servers`, such as nats://a:4222,nats://b:4222; or set "+clusterVariable)
	flags.StringVar(&o.Name, "cluster-name", "", "the cluster's `name`, if several share a NATS (default \"millrace\")")
	flags.StringVar(&o.NodeName, "node-name", "", "this node's `name` in the cluster; by default its host and port")
	flags.StringVar(&o.Credentials, "cluster-creds", "", "NATS credentials `file`")
	flags.StringVar(&o.CA, "cluster-ca", "", "PEM `file` of the authority that signed the certificates of NATS")
	flags.StringVar(&o.Certificate, "cluster-cert", "", "PEM `file` of the certificate that this node shows to NATS")
	flags.StringVar(&o.PrivateKey, "cluster-cert-key", "", "PEM `file` of that certificate's private key")
	flags.BoolVar(&o.Rebuild, "cluster-rebuild", false, "found the cluster again from this node's copy, if NATS has lost its data")
	cmd.MarkFlagsRequiredTogether("cluster-cert", "cluster-cert-key")
}

// clusterOptions returns nil for a lone server. Hosts are the names by which clients reach it.
func (f *clusterFlags) clusterOptions(listener net.Listener, hosts []string) (*millrace.ClusterOptions, error) {
	o := f.options
	if o.URL = cmp.Or(o.URL, os.Getenv(clusterVariable)); o == (millrace.ClusterOptions{}) {
		return nil, nil
	} else if o.URL == "" {
		return nil, fmt.Errorf("--node-name and the --cluster-* flags need --cluster or %s", clusterVariable)
	}
	machine, _ := os.Hostname() // the last resort
	o.Address, o.APIPort = cmp.Or(slices.Concat(hosts, []string{machine})...), listener.Addr().(*net.TCPAddr).Port
	o.NodeName = cmp.Or(o.NodeName, net.JoinHostPort(o.Address, strconv.Itoa(o.APIPort)))
	// A flow's expressions and commands see the environment.
	return &o, os.Unsetenv(clusterVariable)
}
