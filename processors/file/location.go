package file

import "github.com/millrace/millrace/flowfile"

const primaryDifference = "On the primary node of a cluster its state follows the primary, even for Local. For files on each node's own disk, run it on all nodes."

func locationProperty(remote *bool, key string) *flowfile.Property {
	return flowfile.Choice(remote, key,
		flowfile.Opt("Local", false).Doc("Each node has files of its own, and its own state."),
		flowfile.Opt("Remote", true).Doc("All nodes see the same files, and share one state."),
	).Default("Local").Doc("Where the files are. It matters only in a cluster.")
}
