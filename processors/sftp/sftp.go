// Package sftp holds the processors that list, read, write and delete files on an SFTP server.
package sftp

import "github.com/millrace/millrace/flowfile"

const typePrefix = "org.apache.nifi.processors.standard."

// Components returns the processors of this family.
func Components() []*flowfile.Component {
	return []*flowfile.Component{DeleteSFTP, FetchSFTP, GetSFTP, ListSFTP, PutSFTP}
}

func differences(own ...string) []string {
	return append(own,
		"The host key is always verified. Without Strict Host Key Checking, a server that no known_hosts file has is trusted the first time, and refused if its key changes.",
	)
}

const staysQueued = "While the server is unreachable or refuses the sign-in, FlowFiles stay queued and are tried again. A refused sign-in fails the FlowFile only when its attributes chose the server or the account."
