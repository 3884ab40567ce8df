package hive

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/processors/sql"
)

const (
	principal    = ";principal=hive/localhost@MILL.TEST"
	impalaTicket = ";AuthMech=1;KrbRealm=MILL.TEST;KrbHostFQDN=localhost;KrbServiceName=hive"
)

// behindTLS puts a proxy with the server's certificate in front of its HTTP port, as a gateway would be.
func behindTLS(t *testing.T, certificate string) string {
	identity, err := tls.LoadX509KeyPair(certificate, filepath.Join(filepath.Dir(certificate), "key.pem"))
	if err != nil {
		t.Fatal(err)
	}
	var proxy http.Handler = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:26106"})
	gateway := httptest.NewUnstartedServer(proxy)
	gateway.TLS = &tls.Config{Certificates: []tls.Certificate{identity}}
	gateway.StartTLS()
	t.Cleanup(gateway.Close)
	return gateway.Listener.Addr().String()
}

func TestEachWayToLogIn(t *testing.T) {
	testserver.Need(t)
	certificate := testserver.Do(t, "certificate")
	store := filepath.Join(filepath.Dir(certificate), "keystore.p12")
	user := database.Login{User: "mill", Password: "mill-secret"}
	keytab := database.Login{Kerberos: &database.Kerberos{Principal: "mill@MILL.TEST", Keytab: realm() + "/mill.keytab"}}
	for _, test := range []struct {
		url   string
		login database.Login
	}{
		{plainURL, database.Login{}},
		{"jdbc:hive2://127.0.0.1:26109,127.0.0.1:26101/default", user},
		{"jdbc:hive2://127.0.0.1:26102/;ssl=true;sslTrustStore=" + store + ";trustStorePassword=throwaway", user},
		{"jdbc:hive2://localhost:26103/;principal=hive/_HOST@MILL.TEST", keytab},
		{"jdbc:hive2://127.0.0.1:26104/;saslQop=auth-int" + principal, keytab},
		{"jdbc:hive2://127.0.0.1:26105/;saslQop=auth-conf" + principal, keytab},
		{"jdbc:hive2://127.0.0.1:26106/;transportMode=http;httpPath=cliservice", user},
		{"jdbc:hive2://" + behindTLS(t, certificate) + "/;transportMode=http;ssl=true;sslTrustStore=" + certificate, user},
		{"jdbc:hive2://localhost:26107/;transportMode=http;principal=HTTP/_HOST@MILL.TEST", keytab},
		{"jdbc:impala://127.0.0.1:26100/;AuthMech=0;", database.Login{}},
		{"jdbc:impala://127.0.0.1:26105" + impalaTicket, keytab},
		{"jdbc:impala://127.0.0.1:26101;AuthMech=3;UID=mill;PWD=mill-secret", database.Login{}},
		{"jdbc:impala://127.0.0.1:26102;AuthMech=3;SSL=1;AllowSelfSignedCerts=1", user},
		{"jdbc:impala://localhost:26102;AuthMech=3;SSL=1;AllowHostNameCNMismatch=1;SSLTrustStore=" + certificate, user},
	} {
		s, err := dial(t, test.url, test.login)
		if err != nil {
			t.Errorf("%s: %v", test.url, err)
			continue
		}
		// It is longer than a SASL buffer, in both directions.
		long := strings.Repeat("é0123456789", 20_000)
		if got := s.rows("SELECT ?", long); len(got) != 1 || got[0] != long {
			t.Errorf("%s: got %.100q", test.url, got)
		}
	}
}

func TestARefusedLoginSaysWhy(t *testing.T) {
	testserver.Need(t)
	wrong, right := database.Login{User: "mill", Password: "s3cret"}, database.Login{User: "mill", Password: "mill-secret"}
	withPassword := func(password string) database.Login {
		return database.Login{Kerberos: &database.Kerberos{Principal: "mill", Password: password}}
	}
	for _, test := range []struct {
		url   string
		login database.Login
		want  string
	}{
		{"jdbc:hive2://127.0.0.1:26101", wrong, "refused the login of mill"},
		{"jdbc:impala://127.0.0.1:26101;AuthMech=2;UID=someone", database.Login{}, "refused the login of someone"},
		{"jdbc:hive2://127.0.0.1:26106/;transportMode=http", wrong, "refused the login of mill"},
		{"jdbc:hive2://127.0.0.1:26106/;transportMode=http;httpPath=elsewhere", right, "POST /elsewhere"},
		{"jdbc:hive2://127.0.0.1:26101/nowhere", right, "nowhere"},
		{"jdbc:hive2://127.0.0.1:26101/;auth=noSasl", right, "does the server expect a login"},
		{"jdbc:hive2://127.0.0.1:26103", wrong, "Unsupported mechanism type PLAIN"},
		{"jdbc:hive2://127.0.0.1:26102/;ssl=true", right, "unknown authority"},
		{"jdbc:impala://127.0.0.1:26102;AuthMech=3;SSL=1;AllowHostNameCNMismatch=1", right, "unknown authority"},
		{"jdbc:impala://localhost:26102;AuthMech=3;SSL=1;AllowSelfSignedCerts=1", right, "localhost"},
		{"jdbc:hive2://127.0.0.1:26103/" + principal, withPassword("s3cret"), "as mill: the KDC refused the password"},
		{"jdbc:hive2://127.0.0.1:26103/;principal=impala/localhost", withPassword("mill-secret"), "no ticket for impala/localhost@MILL.TEST"},
		{"jdbc:hive2://127.0.0.1:26103/;principal=HTTP/localhost", withPassword("mill-secret"), "refused the Kerberos ticket for HTTP/localhost"},
		{"jdbc:hive2://127.0.0.1:26103/;saslQop=auth-conf" + principal, withPassword("mill-secret"), "accepts only [auth-conf]"},
	} {
		_, err := dial(t, test.url, test.login)
		wantError(t, err, test.want)
	}
}

func TestThePoolsKerberosProperties(t *testing.T) {
	connectPlainly(t)
	for _, pool := range []flowtest.Props{
		{"Kerberos User Service": "keytab"},
		{"kerberos-credentials-service": "keytab"},
		{"kerberos-principal": "mill@MILL.TEST", "kerberos-password": "mill-secret"},
	} {
		pool["Database Connection URL"] = "jdbc:impala://127.0.0.1:26103/default" + impalaTicket
		querier(t, nil, pool).Send("SELECT 1 AS one;").One(flowfile.Success).WantContent(`{"one":1}`)
	}
}

func TestAPoolThatCannotWorkIsInvalid(t *testing.T) {
	const urlKey = "Database Connection URL"
	for want, pool := range map[string]flowtest.Props{
		"set Kerberos User Service":     {urlKey: "jdbc:impala://h" + impalaTicket},
		"neither AuthMech=1":            {urlKey: "jdbc:hive2://h", "Kerberos User Service": "keytab"},
		"Kerberos for this database":    {urlKey: "jdbc:postgresql://h/d", "Kerberos User Service": "keytab"},
		"set only one":                  {"Kerberos User Service": "keytab", "kerberos-principal": "mill", "kerberos-password": "x"},
		"go together":                   {"kerberos-principal": "mill"},
		"serviceDiscoveryMode":          {urlKey: "jdbc:hive2://a:2181,b:2181/;serviceDiscoveryMode=zooKeeper"},
		"AuthMech must be one of":       {urlKey: "jdbc:impala://h;AuthMech=11"},
		"saslQop must be auth, unless":  {urlKey: "jdbc:hive2://h/;saslQop=auth-conf"},
		"must be given with ssl=true":   {urlKey: "jdbc:hive2://h/;sslTrustStore=trust.jks"},
		"must look like jdbc:hive2://h": {urlKey: "jdbc:hive2:///"},
		"is not name=value":             {urlKey: "jdbc:hive2://h/;password=a;b"},
	} {
		flowtest.Invalid(t, sql.ExecuteSQL, flowtest.Props{"Database Connection Pooling Service": "db"}, want, services(pool)...)
	}
}

func TestTheURLsSettingsReachTheSession(t *testing.T) {
	connectPlainly(t).rows("CREATE DATABASE IF NOT EXISTS other")
	s, err := dial(t, "jdbc:hive2://127.0.0.1:26100/other;auth=noSasl;REQUEST_POOL=etl?spark.sql.ansi.enabled=false#day=monday", database.Login{})
	if err != nil {
		t.Fatal(err)
	}
	if got := s.rows("SELECT current_database(), '${REQUEST_POOL}', '${hivevar:day}', 1/0 IS NULL"); got[0] != "other|etl|monday|true" {
		t.Errorf("got %q", got)
	}
}

func FuzzURL(f *testing.F) {
	f.Add("//a:1,[::1]/d;AuthMech=3;MEM_LIMIT=1g?a=b#c=d")
	f.Add("//h" + impalaTicket)
	f.Fuzz(func(t *testing.T, address string) {
		if strings.Contains(address, "s3cret") {
			return
		}
		endpoint, err := impalaDriver.Configure(address+";PWD=s3cret", database.Login{})
		if strings.Contains(endpoint.Target, "s3cret") || err != nil && strings.Contains(err.Error(), "s3cret") {
			t.Errorf("the password shows in %q or %v", endpoint.Target, err)
		}
	})
}
