package s3

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
	"github.com/millrace/millrace/internal/httpclient"
	"github.com/millrace/millrace/internal/transfer"
)

// role is an identity that the Security Token Service lends for a while.
type role struct {
	arn, session, externalID, region string
	seconds                          int
	endpoint                         *url.URL
	tls                              connect.SSLContextProvider
	proxy                            transfer.Proxy
	tokens                           connect.OAuth2AccessTokenProvider
}

func (r *role) properties() []*flowfile.Property {
	const arn = "Assume Role ARN"
	r.proxy.Own.Kind = connect.HTTP
	details := slices.Concat([]*flowfile.Property{
		flowfile.Text(&r.session, "Assume Role Session Name").Required().Doc("The name under which AWS logs the session."),
		flowfile.Parsed(&r.seconds, "Assume Role Session Time", flowfile.IntBetween(900, 43200)).Alias("Session Time").Default("3600").Doc("How many seconds a session lasts. It is renewed."),
		flowfile.Text(&r.externalID, "Assume Role External ID").Alias("assume-role-external-id").Doc("The ID that the role's owner demands."),
		flowfile.Parsed(&r.region, "Assume Role STS Region", parseName).Alias("assume-role-sts-region").Default("us-west-2").Doc("The region of the token service."),
		flowfile.Parsed(&r.endpoint, "Assume Role STS Endpoint Override", parseEndpoint).Alias("assume-role-sts-endpoint").Doc("The address of another token service."),
		flowfile.Service(&r.tls, "Assume Role SSL Context Service").Alias("assume-role-ssl-context-service").Doc("The authorities to trust for it."),
		flowfile.Service(&r.tokens, "OAuth2 Access Token Provider").Doc("Assume the role with this provider's token, and no key."),
	},
		r.proxy.Properties("Assume Role Proxy Configuration Service", "assume-role-proxy-configuration-service", "assume-role-proxy-host", "assume-role-proxy-port"),
		signerProperties("Assume Role STS Signer Override", "assume-role-sts-signer-override"),
	)
	for _, property := range details {
		property.DependsOn(arn)
	}
	return append([]*flowfile.Property{flowfile.Text(&r.arn, arn).Doc("A role to assume with those credentials.")}, details...)
}

func (r *role) assumedWith(source aws.CredentialsProvider) aws.CredentialsProvider {
	return aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		if r.tokens == nil {
			return r.assume(ctx, source, "")
		}
		token, err := r.tokens.AccessToken(ctx)
		if err != nil {
			return aws.Credentials{}, err
		}
		return r.assume(ctx, nil, token)
	})
}

// assume proves its right with either credentials or a web identity's token.
func (r *role) assume(ctx context.Context, source aws.CredentialsProvider, token string) (aws.Credentials, error) {
	form := url.Values{
		"Action": {"AssumeRole"}, "Version": {"2011-06-15"},
		"RoleArn": {r.arn}, "RoleSessionName": {r.session}, "DurationSeconds": {strconv.Itoa(r.seconds)},
	}
	if token != "" {
		form.Set("Action", "AssumeRoleWithWebIdentity")
		form.Set("WebIdentityToken", token)
	} else if r.externalID != "" {
		form.Set("ExternalId", r.externalID)
	}
	var reply struct {
		Result []struct{ Credentials *temporaryKeys } `xml:",any"`
	}
	text, err := r.post(ctx, source, []byte(form.Encode()))
	if err == nil {
		err = xml.Unmarshal([]byte(text), &reply)
	}
	keys := &temporaryKeys{}
	for _, result := range reply.Result {
		keys = cmp.Or(result.Credentials, keys)
	}
	return keys.credentials("the role "+r.arn, err)
}

func (r *role) post(ctx context.Context, source aws.CredentialsProvider, body []byte) (string, error) {
	address := *cmp.Or(r.endpoint, &url.URL{Scheme: "https", Host: awsHost("sts", r.region)})
	signed := &http.Request{Method: http.MethodPost, URL: &address, Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}}
	digest := sha256.Sum256(body)
	if err := sign(ctx, v4.NewSigner(), source, signed, hex.EncodeToString(digest[:]), "sts", r.region); err != nil {
		return "", err
	}
	options := httpclient.ForSmallCalls(r.tls)
	options.Proxy, options.IdleConnections = r.proxy.Route(), 0
	response, text, err := httpclient.New(options).Text(ctx, outgoing(signed, httpclient.Bytes(body)))
	if err == nil && !response.OK() {
		err = refusal(response, []byte(text))
	}
	return text, err
}

// temporaryKeys is how the token service, containers and instances all give credentials.
type temporaryKeys struct {
	AccessKeyID     string `xml:"AccessKeyId"`
	SecretAccessKey string
	Token           string `xml:"SessionToken"`
	Expiration      time.Time
}

func (k *temporaryKeys) credentials(source string, err error) (aws.Credentials, error) {
	keys := aws.Credentials{
		AccessKeyID: k.AccessKeyID, SecretAccessKey: k.SecretAccessKey, SessionToken: k.Token,
		Source: source, CanExpire: !k.Expiration.IsZero(), Expires: k.Expiration,
	}
	if err == nil && !keys.HasKeys() {
		err = errors.New("the answer has no keys")
	}
	if err != nil {
		return aws.Credentials{}, fmt.Errorf("get the credentials of %s: %w", source, err)
	}
	return keys, nil
}
