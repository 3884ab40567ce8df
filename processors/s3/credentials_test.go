package s3

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
	"github.com/millrace/millrace/flowfile/flowtest"
)

// signer returns a function that makes a request with a service's settings, and gives the key and token that signed it.
func signer(t *testing.T, settings props, options ...flowtest.Option) func() (string, error) {
	var seen atomic.Value
	target := mock(t, func(_ http.ResponseWriter, r *http.Request) {
		key, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential="), "/")
		seen.Store(key + r.Header.Get("X-Amz-Security-Token"))
	})
	r := flowtest.New(t, DeleteS3Object, with(target, props{"AWS Credentials Provider service": "aws"}),
		append(options, flowtest.Service("aws", AWSCredentialsProviderControllerService, settings))...)
	return func() (string, error) {
		err := r.Enqueue("").Try()
		key, _ := seen.Load().(string)
		return key, err
	}
}

func wantSigner(t *testing.T, settings props, want string, options ...flowtest.Option) {
	t.Helper()
	if got, err := signer(t, settings, options...)(); err != nil || got != want {
		t.Errorf("signed by %q, want %q: %v", got, want, err)
	}
}

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSourcesOfCredentials(t *testing.T) {
	wantSigner(t, props{"Access Key": "flow", "Secret Key": "s"}, "flow")
	wantSigner(t, props{"anonymous-credentials": "true"}, "")
	wantSigner(t, props{"Credentials File": fileWith(t, "# keys\r\naccessKey = file\r\nsecretKey: a=b\r\n")}, "file")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", fileWith(t, "[default]\naws_access_key_id=first\naws_secret_access_key=s\n[lent]\nrole_arn=r\n"))
	t.Setenv("AWS_CONFIG_FILE", fileWith(t, "[profile  work]\naws_access_key_id=work\naws_secret_access_key=s\naws_session_token=+token\n"))
	wantSigner(t, props{"Profile Name": "work"}, "work+token")
	wantSigner(t, nil, "first")
	for profile, problem := range map[string]string{"lent": "role_arn", "none": `no AWS profile "none"`} {
		_, err := signer(t, props{"Profile Name": profile})()
		wantError(t, err, problem)
	}
	t.Setenv("AWS_ACCESS_KEY_ID", "variable")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
	wantSigner(t, props{"Use Default Credentials": "true"}, "variable")
}

func TestMetadataIsAskedOnlyOnRequest(t *testing.T) {
	var asked atomic.Int32
	address := mock(t, func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		switch r.Method + " " + r.URL.Path + " " + r.Header.Get("X-Aws-Ec2-Metadata-Token") + r.Header.Get("Authorization") {
		case "PUT /latest/api/token ":
			fmt.Fprint(w, "session")
		case "GET /latest/meta-data/iam/security-credentials/ session":
			fmt.Fprint(w, "worker\n")
		case "GET /latest/meta-data/iam/security-credentials/worker session":
			fmt.Fprint(w, `{"AccessKeyId": "instance", "SecretAccessKey": "s", "Token": "+token", "Expiration": "2999-01-01T00:00:00Z"}`)
		case "GET /container pass":
			fmt.Fprint(w, `{"AccessKeyId": "container", "SecretAccessKey": "s"}`)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	})["Endpoint Override URL"]
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", address)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "false")
	_, err := signer(t, nil)()
	if wantError(t, err, "no AWS credentials"); asked.Load() > 0 {
		t.Error("the metadata was asked")
	}
	wantSigner(t, props{"default-credentials": "true"}, "instance+token")
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", address+"/container")
	t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", fileWith(t, "pass\n"))
	wantSigner(t, nil, "container")
}

type fixedToken struct {
	connect.OAuth2AccessTokenProvider
}

func (*fixedToken) AccessToken(context.Context) (string, error) { return "provided", nil }

func TestRolesAreAssumedAndRenewed(t *testing.T) {
	var sessions atomic.Int32
	address := mock(t, func(w http.ResponseWriter, r *http.Request) {
		signed := strings.Contains(r.Header.Get("Authorization"), "Credential=base/") && strings.Contains(r.Header.Get("Authorization"), "/sts/aws4_request")
		if r.FormValue("RoleArn") != "arn:role" || r.FormValue("WebIdentityToken") == "" && (!signed || r.FormValue("ExternalId") != "id") {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>")
			return
		}
		// The first session is about to end.
		session := sessions.Add(1)
		fmt.Fprintf(w, "<R><%[1]sResult><Credentials><AccessKeyId>lent%d</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>+%s</SessionToken>"+
			"<Expiration>%s</Expiration></Credentials></%[1]sResult><ResponseMetadata/></R>",
			r.FormValue("Action"), session, r.FormValue("WebIdentityToken"), time.Now().Add(time.Duration(session-1)*time.Hour+time.Minute).Format(time.RFC3339))
	})["Endpoint Override URL"]
	assuming := props{"Assume Role ARN": "arn:role", "Assume Role Session Name": "test", "assume-role-sts-endpoint": address}
	keyed := with(assuming, props{"Access Key ID": "base", "Secret Access Key": "s"})
	_, err := signer(t, keyed)()
	wantError(t, err, "arn:role", "AccessDenied")
	next := signer(t, with(keyed, props{"Assume Role External ID": "id"}))
	for _, want := range []string{"lent1+", "lent2+", "lent2+"} {
		if got, err := next(); got != want || err != nil {
			t.Errorf("signed by %q, want %q: %v", got, want, err)
		}
	}
	tokens := flowtest.Service("tokens", flowfile.DefineService(flowfile.ServiceSpec[fixedToken]{Type: "Tokens"}), nil)
	wantSigner(t, with(assuming, props{"OAuth2 Access Token Provider": "tokens"}), "lent3+provided", tokens)
	t.Setenv("AWS_ENDPOINT_URL_STS", address)
	t.Setenv("AWS_ROLE_ARN", "arn:role")
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", fileWith(t, "pod\n"))
	wantSigner(t, nil, "lent4+pod")
}

func FuzzSections(f *testing.F) {
	f.Add("[a]\nb = c\n; d\n[e\n=f\ng")
	f.Fuzz(func(t *testing.T, before string) {
		if got := parseSections(before + "\n[last]\nkey = a=b:c\n")["last"]["key"]; got != "a=b:c" {
			t.Errorf("got %q", got)
		}
	})
}
