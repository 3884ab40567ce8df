package millrace

import (
	"cmp"
	"os"

	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/internal/engine"
)

// ClusterOptions says how a node finds the others. Only URL is needed.
type ClusterOptions struct {
	// URL lists NATS servers, with commas between them. It may hold a user and password, or a token.
	URL string
	// Name tells apart clusters that share a NATS. The default is "millrace".
	Name string
	// Credentials is a NATS .creds file. CA is a PEM file of the authorities to trust in place of the system's, and
	// Certificate and PrivateKey are the node's own.
	Credentials, CA, Certificate, PrivateKey string
	// NodeName is what people call this node, and Address and APIPort say where its Handler is served. The name and the
	// address default to the machine's name.
	NodeName, Address string
	APIPort           int
	// Rebuild founds the cluster again from this node's copy, if NATS has lost it.
	Rebuild bool
}

func (o *ClusterOptions) internal() *engine.ClusterOptions {
	if o == nil {
		return nil
	}
	machine, _ := os.Hostname() // without one, a node has no name unless it is given one
	return &engine.ClusterOptions{
		Options:  cluster.Options{URL: o.URL, Name: o.Name, Credentials: o.Credentials, CA: o.CA, Certificate: o.Certificate, PrivateKey: o.PrivateKey},
		NodeName: cmp.Or(o.NodeName, machine), Address: cmp.Or(o.Address, machine), APIPort: o.APIPort, Rebuild: o.Rebuild,
	}
}
