package s3

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/millrace/millrace/flowfile"
)

// AwsCredentialsProviderService is the service that an AWS Credentials Provider Service property names.
type AwsCredentialsProviderService interface {
	// Credentials is nil for anonymous access. It may be called once the service has started.
	Credentials() aws.CredentialsProvider
}

type credentialsService struct {
	ownKeys
	role
	useDefault, anonymous bool
	profile               string

	cache aws.CredentialsProvider
}

// AWSCredentialsProviderControllerService signs in to AWS.
var AWSCredentialsProviderControllerService = flowfile.DefineService(flowfile.ServiceSpec[credentialsService]{
	Type: typePrefix + "credentials.provider.service.AWSCredentialsProviderControllerService",
	Doc:  "Gives the S3 processors their credentials: an access key, a file, a profile or the machine's own, and a role to assume with them.",
	Tags: []string{"s3", "aws", "credentials"},
	Differences: []string{
		"With nothing set, it looks at the environment and the default profile. It asks EC2's instance metadata only under Use Default Credentials.",
		"A profile must hold keys. One that names a role, a single sign-on session or a program is refused.",
	},
	Properties: func(c *credentialsService) []*flowfile.Property {
		return append([]*flowfile.Property{
			flowfile.Text(&c.accessKey, "Access Key ID").Alias("Access Key").Env().Sensitive().Doc("The ID of an access key."),
			flowfile.Text(&c.secretKey, "Secret Access Key").Alias("Secret Key").Env().Sensitive().Doc("That key's secret."),
			c.fileProperty(),
			flowfile.Text(&c.profile, "Profile Name").Alias("profile-name").Env().Doc("A profile in ~/.aws/credentials or ~/.aws/config."),
			flowfile.Bool(&c.useDefault, "Use Default Credentials").Alias("default-credentials").Default("false").
				Doc("Take the first of: the AWS_ variables, a web identity token, the default profile, the container's role and the EC2 instance's role."),
			flowfile.Bool(&c.anonymous, "Use Anonymous Credentials").Alias("anonymous-credentials").Default("false").Doc("Leave requests unsigned, for public buckets."),
		}, c.properties()...)
	},
	Prepare: func(c *credentialsService, setup *flowfile.Setup) error {
		chosen := []bool{c.useDefault, c.anonymous, c.profile != "", c.accessKey != "" || c.file != "", c.tokens != nil}
		if len(slices.DeleteFunc(chosen, func(set bool) bool { return !set })) > 1 {
			return errOneSource
		}
		return errors.Join(c.check(setup), c.proxy.Check())
	},
	Start: func(_ context.Context, c *credentialsService, _ flowfile.Host) error {
		source := c.provider()
		switch {
		case c.profile != "":
			source = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return profileKeys(c.profile) })
		case source == nil && !c.anonymous:
			source = aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) { return defaultKeys(ctx, c.useDefault) })
		}
		if c.arn != "" {
			source = c.assumedWith(source)
		}
		c.cache = cached(source)
		return nil
	},
	Verify: func(ctx context.Context, c *credentialsService) (string, error) {
		if c.cache == nil {
			return "requests are anonymous", nil
		}
		keys, err := c.cache.Retrieve(ctx)
		if err != nil {
			return "", err
		}
		return "found credentials in " + keys.Source, nil
	},
})

var errOneSource = errors.New("set only one of the access key, the credentials file, the profile, default credentials, anonymous credentials and the token provider")

func (c *credentialsService) Credentials() aws.CredentialsProvider { return c.cache }

// cached renews temporary credentials a while before they expire.
func cached(source aws.CredentialsProvider) aws.CredentialsProvider {
	if source == nil {
		return nil
	}
	return aws.NewCredentialsCache(source, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewBefore })
}

const renewBefore = 4 * time.Minute

// ownKeys is an access key, given in the flow or in a file.
type ownKeys struct{ accessKey, secretKey, file string }

func (k *ownKeys) fileProperty() *flowfile.Property {
	return flowfile.Text(&k.file, "Credentials File").Doc("A file with the lines `accessKey=...` and `secretKey=...`.")
}

func (k *ownKeys) check(setup *flowfile.Setup) error {
	switch {
	case (k.accessKey == "") != (k.secretKey == ""):
		return errors.New("an access key needs both its ID and its secret")
	case k.file == "":
		return nil
	case k.accessKey != "":
		return errOneSource
	}
	_, err := readSections(k.file)
	return setup.WarnIfMissing("Credentials File", err)
}

// provider is nil when no key is given.
func (k *ownKeys) provider() aws.CredentialsProvider {
	if k.accessKey == "" && k.file == "" {
		return nil
	}
	return aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		if k.file == "" {
			return aws.Credentials{AccessKeyID: k.accessKey, SecretAccessKey: k.secretKey, Source: "the flow"}, nil
		}
		sections, err := readSections(k.file)
		for _, settings := range sections {
			if keys := fromFile(k.file, settings["accessKey"], settings["secretKey"], ""); keys.HasKeys() && len(sections) == 1 {
				return keys, nil
			}
		}
		if err == nil {
			err = fmt.Errorf("the Credentials File %s must have one accessKey and one secretKey", k.file)
		}
		return aws.Credentials{}, err
	})
}
