// Package s3 holds the processors for Amazon S3 and the object stores that speak its protocol.
//
// It signs with the AWS SDK and sends with the engine's HTTP client, because a full S3 client would cost every idle
// server more memory than a family may have.
package s3

import "github.com/millrace/millrace/flowfile"

const typePrefix = "org.apache.nifi.processors.aws."

// Components returns the processors and services of this family.
func Components() []*flowfile.Component {
	return []*flowfile.Component{AWSCredentialsProviderControllerService, DeleteS3Object, FetchS3Object, ListS3, PutS3Object, StandardS3EncryptionService}
}
