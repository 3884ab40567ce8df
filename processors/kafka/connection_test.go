package kafka

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testcert"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/processors/http"
	"github.com/millrace/millrace/processors/kerberos"
)

type unsignedTokens struct{}

func (*unsignedTokens) Rejected(string) {}

func (*unsignedTokens) AccessToken(context.Context) (string, error) {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(fmt.Appendf(nil, `{"sub":"mill","exp":%d}`, time.Now().Unix()+600)) + ".", nil
}

func TestSignInOverTLS(t *testing.T) {
	topic := newTopic(t, 1)
	trust := flowtest.Service("tls", http.PEMEncodedSSLContextProvider, testcert.Identity{CertificatePEM: testserver.Do(t, "certificate")}.Trust())
	tokens := flowtest.Service("tokens", flowfile.DefineService(flowfile.ServiceSpec[unsignedTokens]{Type: "Tokens"}), nil)
	secure := props{
		"bootstrap.servers": secureBroker, "security.protocol": "SASL_SSL", "SSL Context Service": "tls",
		"sasl.username": "mill", "sasl.password": "mill-secret", "oauth2-access-token-provider-service": "tokens",
	}
	for _, mechanism := range []string{"OAUTHBEARER", "SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"} {
		secure["sasl.mechanism"] = mechanism
		topic.publisher(props{transactionsKey: "false"}, secure, trust, tokens).Send(mechanism).One(flowfile.Success)
		topic.briefly(func(o *testTopic) {
			o.consumer(nil, secure, trust, tokens).Trigger().One(flowfile.Success).WantContent(mechanism)
		})
	}
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-512"} {
		wrong := with(secure, props{"sasl.mechanism": mechanism, "sasl.password": "not-this"})
		for _, err := range []error{topic.consumer(nil, wrong, trust).Try(), topic.publisher(nil, wrong, trust).Enqueue("x").Try()} {
			if wantError(t, err, `refused the password of the user "mill"`); strings.Contains(err.Error(), "not-this") {
				t.Errorf("the error has the password: %v", err)
			}
		}
	}

	byName := with(secure, props{"bootstrap.servers": "localhost:29094"})
	wantError(t, topic.consumer(nil, byName, trust).Try(), "failed to verify certificate", "localhost")
	byName["ssl.endpoint.identification.algorithm"] = ""
	topic.publisher(nil, byName, trust).Send("any name").One(flowfile.Success)
	for _, untrusting := range []props{secure, byName} {
		delete(untrusting, "SSL Context Service")
		wantError(t, topic.consumer(nil, untrusting).Try(), "certificate signed by unknown authority")
	}
}

func TestSignInWithKerberosAndJAAS(t *testing.T) {
	topic := newTopic(t, 1)
	realm := testserver.Do(t, "kerberos")
	t.Setenv("KRB5_CONFIG", realm+"/krb5.conf")
	options := []flowtest.Option{
		flowtest.Service("tls", http.PEMEncodedSSLContextProvider, testcert.Identity{CertificatePEM: testserver.Do(t, "certificate")}.Trust()),
		flowtest.Service("keytab", kerberos.KerberosKeytabUserService, props{"Kerberos Principal": "mill", "Kerberos Keytab": realm + "/mill.keytab"}),
		flowtest.Service("wrong", kerberos.KerberosPasswordUserService, props{"Kerberos Principal": "mill", "Kerberos Password": "not-this"}),
	}
	secure := props{"bootstrap.servers": secureBroker, "security.protocol": "SASL_SSL", "SSL Context Service": "tls", "sasl.kerberos.service.name": "kafka"}
	ways := []props{
		{"kerberos-user-service": "keytab"},
		{"kerberos-credentials-service": "keytab"},
		{"sasl.kerberos.principal": "mill@MILL.TEST", "sasl.kerberos.keytab": realm + "/mill.keytab"},
		{"sasl.jaas.config": `com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true keyTab="` + realm + `/mill.keytab" principal="mill";`},
		{"sasl.mechanism": "PLAIN", "sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required username='mill' password='mill-secret';`},
	}
	for _, way := range ways {
		flowtest.New(t, Publish26, with(with(secure, way), props{"topic": topic.name}), options...).Send("a").One(flowfile.Success)
	}
	testserver.Eventually(t, func() error { return topic.wantEnd(2 * int64(len(ways))) })
	topic.consumer(nil, with(secure, ways[0]), options...).Trigger().Want(flowfile.Success, len(ways))

	wantError(t, topic.consumer(nil, with(secure, props{"kerberos-user-service": "wrong"}), options...).Try(), "mill", "password")
	wantError(t, topic.consumer(nil, with(secure, props{"kerberos-user-service": "keytab", "sasl.kerberos.service.name": "absent"}), options...).Try(), "absent/127.0.0.1")
}

func TestABrokerThatHangsUpKeepsFlowFilesQueued(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	address := listener.Addr().String()
	r := flowtest.New(t, Publish26, props{"bootstrap.servers": address, "topic": "t", "max.block.ms": "200 ms", "ack.wait.time": "200 ms"})
	if wantError(t, r.Enqueue("a").Try(), address); r.Queued() != 1 || !r.Yielded() {
		t.Errorf("%d FlowFiles are queued; resting: %v", r.Queued(), r.Yielded())
	}
}

func TestSettingsThatAreRefused(t *testing.T) {
	base := props{"bootstrap.servers": plainBroker, "topic": "t"}
	for reason, properties := range map[string]props{
		"is not host:port":          {"bootstrap.servers": "localhost"},
		"GSSAPI":                    {"security.protocol": "SASL_SSL"},
		"sasl.password is required": {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "sasl.username": "mill"},
		"transactions need":         {"acks": "0"},
		`no property "lingering"`:   {"lingering": "5"},
		"milliseconds from 0":       {"linger.ms": "soon"},
		"need enable.idempotence":   {"enable.idempotence": "false"},
		"it must have the form":     {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "sasl.jaas.config": "Module required password=\"open"},
	} {
		flowtest.Invalid(t, Publish26, with(base, properties), reason)
	}
	flowtest.New(t, Publish26, with(base, props{"acks": "0"}), flowtest.Type("PublishKafka_0_10"))
	flowtest.New(t, Publish26, with(base, props{"acks": "0"}), flowtest.Type(nifi1Package+"PublishKafka"))
	base["group.id"] = "g"
	flowtest.Invalid(t, Consume26, with(base, props{"session.timeout.ms": "1500"}), "at most half")
	flowtest.Invalid(t, Consume26, with(base, props{"partition.assignment.strategy": "org.apache.kafka.clients.consumer.StickyAssignor"}), "not supported")
}
