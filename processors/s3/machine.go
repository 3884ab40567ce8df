package s3

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/millrace/millrace/internal/httpclient"
)

// The addresses at which AWS serves a machine its own credentials.
const (
	instanceHost  = "169.254.169.254"
	containerHost = "169.254.170.2"
)

var errNoCredentials = errors.New("there are no AWS credentials in the environment or the default profile; set an access key, or Use Default Credentials for an EC2 instance's role")

// defaultKeys looks where AWS's own tools look. Only the instance's role has no setting that asks for it.
func defaultKeys(ctx context.Context, askInstance bool) (aws.Credentials, error) {
	keys := aws.Credentials{
		AccessKeyID: os.Getenv("AWS_ACCESS_KEY_ID"), SecretAccessKey: os.Getenv("AWS_SECRET_ACCESS_KEY"),
		SessionToken: os.Getenv("AWS_SESSION_TOKEN"), Source: "the environment",
	}
	if keys.HasKeys() {
		return keys, nil
	}
	if path := os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"); path != "" {
		return webIdentityKeys(ctx, path)
	}
	profile := os.Getenv("AWS_PROFILE")
	if keys, err := profileKeys(cmp.Or(profile, "default")); profile != "" || !errors.Is(err, errNoProfile) {
		return keys, err
	}
	if path := os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"); path != "" {
		return containerKeys(ctx, "http://"+containerHost+path)
	}
	if address := os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI"); address != "" {
		return containerKeys(ctx, address)
	}
	if !askInstance || strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		return keys, errNoCredentials
	}
	keys, err := instanceKeys(ctx, cmp.Or(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "http://"+instanceHost))
	if err != nil {
		err = fmt.Errorf("there are no AWS credentials in the environment, the default profile or the instance's metadata: %w", err)
	}
	return keys, err
}

func webIdentityKeys(ctx context.Context, path string) (aws.Credentials, error) {
	token, err := os.ReadFile(path)
	if err != nil {
		return aws.Credentials{}, err
	}
	r := role{
		arn: os.Getenv("AWS_ROLE_ARN"), session: cmp.Or(os.Getenv("AWS_ROLE_SESSION_NAME"), "millrace"), seconds: 3600,
		region: cmp.Or(os.Getenv("AWS_REGION"), "us-east-1"),
	}
	if r.endpoint, err = parseEndpoint(os.Getenv("AWS_ENDPOINT_URL_STS")); err != nil {
		return aws.Credentials{}, fmt.Errorf("AWS_ENDPOINT_URL_STS: %w", err)
	}
	return r.assume(ctx, nil, strings.TrimSpace(string(token)))
}

func containerKeys(ctx context.Context, address string) (aws.Credentials, error) {
	target, err := url.Parse(address)
	if err != nil {
		return aws.Credentials{}, err
	}
	ip, _ := netip.ParseAddr(target.Hostname()) // a name is no address of this machine
	if target.Scheme != "https" && !ip.IsLoopback() && !ip.IsLinkLocalUnicast() && target.Hostname() != "localhost" {
		return aws.Credentials{}, fmt.Errorf("the container's credentials would come unencrypted from another machine, %s", target.Host)
	}
	token := os.Getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN")
	if path := os.Getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return aws.Credentials{}, err
		}
		token = strings.TrimSpace(string(text))
	}
	return machineKeys(ctx, "the container's role", address, httpclient.Field{Name: "Authorization", Value: token})
}

// instanceKeys speaks version 2 of the metadata protocol, which every instance has.
func instanceKeys(ctx context.Context, endpoint string) (aws.Credentials, error) {
	latest := strings.TrimSuffix(endpoint, "/") + "/latest/"
	token, err := askMachine(ctx, http.MethodPut, latest+"api/token", httpclient.Field{Name: "X-Aws-Ec2-Metadata-Token-Ttl-Seconds", Value: "60"})
	if err != nil {
		return aws.Credentials{}, err
	}
	roles, session := latest+"meta-data/iam/security-credentials/", httpclient.Field{Name: "X-Aws-Ec2-Metadata-Token", Value: token}
	name, err := askMachine(ctx, http.MethodGet, roles, session)
	if err != nil {
		return aws.Credentials{}, err
	}
	return machineKeys(ctx, "the instance's role", roles+url.PathEscape(name), session)
}

func machineKeys(ctx context.Context, source, address string, field httpclient.Field) (aws.Credentials, error) {
	text, err := askMachine(ctx, http.MethodGet, address, field)
	var keys temporaryKeys
	if err == nil {
		err = json.Unmarshal([]byte(text), &keys)
	}
	return keys.credentials(source, err)
}

func askMachine(ctx context.Context, method, address string, field httpclient.Field) (string, error) {
	target, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	options := httpclient.ForSmallCalls(nil)
	options.ConnectTimeout, options.ReadTimeout, options.IdleConnections = 2*time.Second, 5*time.Second, 0
	request := &httpclient.Request{Method: method, URL: target}
	if field.Value != "" {
		request.Add(field.Name, field.Value)
	}
	response, text, err := httpclient.New(options).Text(ctx, request)
	if err == nil && !response.OK() {
		err = fmt.Errorf("%s answered %s", target.Host, response.Summary(""))
	}
	return strings.TrimSpace(text), err
}
