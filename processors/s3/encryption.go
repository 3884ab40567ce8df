package s3

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"maps"
	"net/http"
	"strings"

	"github.com/millrace/millrace/flowfile"
)

const (
	encryptionHeader = "X-Amz-Server-Side-Encryption"
	customerHeader   = encryptionHeader + "-Customer-"
)

// AmazonS3EncryptionService is the service that an Encryption Service property names.
type AmazonS3EncryptionService interface {
	// EncryptionHeaders returns the headers for the request that creates an object, or for any other about its content.
	EncryptionHeaders(creating bool) http.Header
}

type encryptionService struct {
	strategy, keyID, material string
	creating, using           http.Header
}

// StandardS3EncryptionService says how S3 encrypts objects.
var StandardS3EncryptionService = flowfile.DefineService(flowfile.ServiceSpec[encryptionService]{
	Type: typePrefix + "s3.encryption.StandardS3EncryptionService",
	Doc:  "Has S3 encrypt objects: with its own key, a key in KMS, or a key that the flow gives with each request.",
	Tags: []string{"s3", "aws", "encryption"},
	Properties: func(c *encryptionService) []*flowfile.Property {
		option := func(value, display string) flowfile.Option[string] {
			return flowfile.Opt(value, value).Display(display)
		}
		return []*flowfile.Property{
			flowfile.Choice(&c.strategy, "Encryption Strategy", option("NONE", "None"),
				option("SSE_S3", "Server-side S3"), option("SSE_KMS", "Server-side KMS"), option("SSE_C", "Server-side Customer Key"),
				option("CSE_KMS", "Client-side KMS").Unsupported(), option("CSE_C", "Client-side Customer Key").Unsupported(),
			).Alias("encryption-strategy").Default("NONE").Doc("Whose key to use."),
			flowfile.Text(&c.keyID, "KMS Key ID").Env().Sensitive().DependsOn("Encryption Strategy", "SSE_KMS").Doc("The key in KMS, if not the account's default."),
			flowfile.Text(&c.material, "Key Material").Alias("key-id-or-key-material", "Key ID or Key Material").Env().Sensitive().
				Doc("The customer key: 32 bytes in Base64. Older flows also give the KMS key's ID here."),
			flowfile.JavaOnly("Commitment Policy").Doc("It concerns only client-side encryption."),
			flowfile.JavaOnly("KMS Region").Alias("kms-region").Retired().Doc("It concerns only client-side encryption."),
		}
	},
	Prepare: func(c *encryptionService, _ *flowfile.Setup) error {
		switch c.creating = (http.Header{}); c.strategy {
		case "SSE_S3":
			c.creating.Set(encryptionHeader, "AES256")
		case "SSE_KMS":
			c.creating.Set(encryptionHeader, "aws:kms")
			if id := cmp.Or(c.keyID, c.material); id != "" {
				c.creating.Set(encryptionHeader+"-Aws-Kms-Key-Id", id)
			}
		case "SSE_C":
			key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(c.material))
			if err != nil || len(key) != 32 {
				return errors.New("the Key Material must be 32 bytes in Base64")
			}
			digest := md5.Sum(key)
			c.creating.Set(customerHeader+"Algorithm", "AES256")
			c.creating.Set(customerHeader+"Key", base64.StdEncoding.EncodeToString(key))
			c.creating.Set(customerHeader+"Key-Md5", base64.StdEncoding.EncodeToString(digest[:]))
			c.using = c.creating
		}
		return nil
	},
})

func (c *encryptionService) EncryptionHeaders(creating bool) http.Header {
	if creating {
		return c.creating
	}
	return c.using
}

func (s *store) encryptionProperty() *flowfile.Property {
	return flowfile.Service(&s.encryptor, "Encryption Service").Alias("encryption-service").Doc("How S3 encrypts the object, if not by the bucket's default.")
}

// withEncryption adds to header, and returns it.
func (s *store) withEncryption(header http.Header, creating bool) http.Header {
	if s.encryptor != nil {
		maps.Copy(header, s.encryptor.EncryptionHeaders(creating))
	}
	return header
}
