package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
	"github.com/millrace/millrace/internal/httpclient"
	"github.com/millrace/millrace/internal/transfer"
)

// The values of Region that stand for another source.
const (
	customRegion    = "use-custom-region"
	attributeRegion = "attribute-defined-region"
)

// store is the part of a processor that says where S3 is and who asks.
type store struct {
	bucket, customRegion flowfile.Value[string]
	region               string
	endpoint             *url.URL
	pathStyle, payer     bool
	timeout              time.Duration
	tls                  connect.SSLContextProvider
	proxy                transfer.Proxy
	service              AwsCredentialsProviderService
	encryptor            AmazonS3EncryptionService
	own                  ownKeys

	credentials aws.CredentialsProvider // nil for anonymous requests
	signer      *v4.Signer
	client      *httpclient.Client
}

// place is a bucket, or an object in it.
type place struct{ region, bucket, key string }

func (p place) String() string { return "s3://" + p.bucket + "/" + p.key }

func (s *store) properties(bucketDefault string) []*flowfile.Property {
	bucket := flowfile.PerFile(&s.bucket, "Bucket", parseName).Required().Doc("The name of the bucket.")
	if bucketDefault != "" {
		bucket.Default(bucketDefault)
	}
	s.proxy.Own.Kind = connect.HTTP
	properties := []*flowfile.Property{
		bucket,
		flowfile.Parsed(&s.region, "Region", parseName).Alias("aws-region").Default("us-west-2").Required().
			Doc("The bucket's region, such as eu-west-1, or `" + customRegion + "`."),
		flowfile.PerFile(&s.customRegion, "Custom Region", parseName).Required().DependsOn("Region", customRegion).Doc("The region, as an expression."),
		flowfile.Service(&s.service, "AWS Credentials Provider Service").Alias("AWS Credentials Provider service").
			Doc("Who signs the requests. With no credentials at all they are anonymous."),
		flowfile.Parsed(&s.endpoint, "Endpoint Override URL", parseEndpoint).Env().Doc("The address of a store other than Amazon's. The bucket then goes in the path."),
		flowfile.Service(&s.tls, "SSL Context Service").Doc("The authorities to trust, in place of the system's."),
		flowfile.Duration(&s.timeout, "Communications Timeout").Default("30 secs").Doc("How long the server may stay silent."),
		flowfile.Text(&s.own.accessKey, "Access Key").Env().Sensitive().Retired().Doc("The ID of an access key, used when no credentials service is set."),
		flowfile.Text(&s.own.secretKey, "Secret Key").Env().Sensitive().Retired().Doc("That key's secret."),
		s.own.fileProperty().Retired(),
		flowfile.Text(&s.proxy.Own.User, "proxy-user-name").Display("Proxy Username").Env().Retired().Doc("The user that the Proxy Host knows."),
		flowfile.Text(&s.proxy.Own.Password, "proxy-user-password").Display("Proxy Password").Env().Sensitive().Retired().Doc("That user's password."),
	}
	properties = append(properties, s.proxy.Properties("Proxy Configuration Service", "proxy-configuration-service", "Proxy Host", "Proxy Host Port")...)
	return append(properties, signerProperties("Signer Override")...)
}

func signerProperties(key string, aliases ...string) []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Choice(new(int), key, flowfile.Opt("Default Signature", 4),
			flowfile.Opt("AWSS3V4SignerType", 4).Display("Signature Version 4").Alias("AWS4SignerType"),
			flowfile.Opt("S3SignerType", 2).Display("Signature Version 2").Unsupported(), flowfile.Opt("CustomSignerType", 0).Display("Custom Signature").Unsupported(),
		).Alias(aliases...).Default("Default Signature").Retired().Doc("Only version 4 of the signature is made."),
		flowfile.JavaOnly("Custom Signer Class Name").Alias("custom-signer-class-name").Retired(),
		flowfile.JavaOnly("Custom Signer Module Location").Alias("custom-signer-module-location").Retired(),
	}
}

func (s *store) payerProperty() *flowfile.Property {
	return flowfile.Bool(&s.payer, "Requester Pays").Alias("requester-pays").Default("false").Doc("Agree to pay for the requests, as some buckets demand.")
}

// parseName admits only what cannot change the host or the path of a request that it becomes part of.
func parseName(text string) (string, error) {
	text = strings.TrimSpace(text)
	if strings.Trim(text, ".") == "" || strings.Contains(text, "~") || url.QueryEscape(text) != text || strings.Contains(text, " ") {
		return "", fmt.Errorf("%q is not a name of letters, digits, dots, hyphens and underscores", text)
	}
	return text, nil
}

func parseEndpoint(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil
	} else if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Hostname() == "" || endpoint.User != nil || endpoint.RawQuery != "" {
		return nil, errors.New("it must be an http or https address with no user and no query")
	}
	// The signature leaves out a default port, so the Host header must too.
	endpoint.Host = strings.TrimSuffix(endpoint.Host, map[string]string{"http": ":80", "https": ":443"}[endpoint.Scheme])
	return endpoint, nil
}

func (s *store) prepare(setup *flowfile.Setup) error {
	if s.service != nil {
		return s.proxy.Check()
	}
	return errors.Join(s.own.check(setup), s.proxy.Check())
}

func (s *store) start() {
	if s.credentials = cached(s.own.provider()); s.service != nil {
		s.credentials = s.service.Credentials()
	}
	s.signer = v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
	// One HTTP/2 connection would carry all transfers, and more slowly than several of HTTP/1.
	s.client = httpclient.New(httpclient.Options{
		TLS: s.tls, Proxy: s.proxy.Route(), NoHTTP2: true, ConnectTimeout: s.timeout, ReadTimeout: s.timeout, WriteTimeout: s.timeout,
		IdleTimeout: 15 * time.Second, IdleConnections: 4 * transfer.Width,
	})
}

func (s *store) stop() { s.client.Close() }

// bucketFor takes a nil FlowFile for a source.
func (s *store) bucketFor(f flowfile.Attributes) (p place, err error) {
	switch p.region = s.region; {
	case s.region == customRegion:
		p.region, err = s.customRegion.For(f)
	case s.region == attributeRegion && f != nil:
		named, _ := f.Lookup("s3.region")
		if p.region, err = parseName(named); err != nil {
			err = fmt.Errorf("the attribute s3.region: %w", err)
		}
	}
	if err == nil {
		p.bucket, err = s.bucket.For(f)
	}
	return p, err
}

func awsHost(service, region string) string {
	if strings.HasPrefix(region, "cn-") {
		return service + "." + region + ".amazonaws.com.cn"
	}
	return service + "." + region + ".amazonaws.com"
}

func (s *store) url(p place) *url.URL {
	address := *cmp.Or(s.endpoint, &url.URL{Scheme: "https", Host: awsHost("s3", p.region)})
	// Amazon's certificate covers one more label, and old buckets have names that no host can have.
	if s.endpoint != nil || s.pathStyle || strings.ContainsAny(p.bucket, "._") || p.bucket != strings.ToLower(p.bucket) {
		if address.Path = strings.TrimSuffix(address.Path, "/") + "/" + p.bucket; p.key != "" {
			address.Path += "/" + p.key
		}
	} else {
		address.Host, address.Path = p.bucket+"."+address.Host, "/"+p.key
	}
	address.RawPath = strings.ReplaceAll(escape(address.Path), "%2F", "/")
	return &address
}

// escape spells text as the signature does.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// objects is a store whose FlowFiles each name an object.
type objects struct {
	store
	key flowfile.Value[string]
}

func (o *objects) properties(more ...*flowfile.Property) []*flowfile.Property {
	key := flowfile.Expression(&o.key, "Object Key").Default("${filename}").Required().Doc("The object's whole name in the bucket.")
	common := o.store.properties("${s3.bucket}")
	return append(append([]*flowfile.Property{common[0], key}, common[1:]...), more...)
}

// run has plan make the job for each input's object.
func (o *objects) run(ctx context.Context, tx flowfile.Tx, effect bool, plan func(flowfile.File, place) (*transfer.Job, error)) error {
	return transfer.Inputs{
		Effect: effect,
		Refuse: func(f flowfile.File, err error) { fail(tx, f, err) },
		Plan: func(f flowfile.File) (*transfer.Job, error) {
			object, err := o.bucketFor(f)
			if err == nil {
				object.key, err = o.key.For(f)
			}
			if err != nil {
				return nil, err
			}
			// A gateway that tidies paths would take such a key for the bucket itself, or for an object in another.
			if tidy := path.Clean("./" + object.key); strings.Trim(tidy, "/.") == "" || strings.HasPrefix(tidy, "../") {
				return nil, fmt.Errorf("the Object Key %q names no object in the bucket", object.key)
			}
			return plan(f, object)
		},
	}.Run(ctx, tx)
}
