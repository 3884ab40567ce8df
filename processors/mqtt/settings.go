package mqtt

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/websocket"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
	"github.com/millrace/millrace/flowfile/record"
)

// The protocol levels. Auto is 3.1.1, and 3.1 where that is refused.
const (
	auto       byte = 0
	version31  byte = 3
	version311 byte = 4
	version5   byte = 5
)

// settings are what both processors have.
type settings struct {
	uris                         string
	brokers                      []*url.URL
	version                      byte
	clientID, username, password string
	tls                          connect.SSLContextProvider
	clean                        bool
	expiry                       time.Duration
	timeoutSeconds, keepAlive    int
	will                         packet

	reader     record.ReaderFactory
	writer     record.WriterFactory
	demarcator string
	demarcated bool
}

const (
	brokerKey, sslKey    = "Broker URI", "SSL Context Service"
	readerKey, clientKey = "Record Reader", "Client ID"
)

func (s *settings) properties(cleanByDefault string) []*flowfile.Property {
	const version, session, will = "MQTT Specification Version", "Session State", "Last Will Message"
	return []*flowfile.Property{
		flowfile.Text(&s.uris, brokerKey).Env().Required().Doc("Such as tcp://host:1883, or ssl, ws or wss in place of tcp. Several, with commas between, are tried in order."),
		flowfile.Choice(&s.version, version,
			flowfile.Opt("0", auto).Display("v3 AUTO").Doc("3.1.1, or 3.1 if the broker refuses that."), flowfile.Opt("5", version5).Display("v5.0"),
			flowfile.Opt("4", version311).Display("v3.1.1"), flowfile.Opt("3", version31).Display("v3.1.0"),
		).Default("0").Required().Doc("The version of the protocol."),
		flowfile.Text(&s.username, "Username").Env().Check(checkText).Doc("The user to sign in as."),
		flowfile.Text(&s.password, "Password").Sensitive().Doc("The user's password."),
		flowfile.Service(&s.tls, sslKey).Doc("For ssl and wss: the authorities to trust in place of the system's, and the client's certificate."),
		flowfile.Choice(&s.clean, session, flowfile.Opt("true", true).Display("Clean Session"), flowfile.Opt("false", false).Display("Resume Session")).
			Alias("Session state").Default(cleanByDefault).Required().Doc("Whether the broker forgets this client when it disconnects, or keeps its subscription and messages."),
		flowfile.Duration(&s.expiry, "Session Expiry Interval").Default("24 hrs").DependsOn(version, "5").DependsOn(session, "false").
			Doc("How long the broker keeps the session of a client that is away."),
		flowfile.Text(&s.clientID, clientKey).Env().Check(checkText).Doc("The session's name at the broker. Unset, it is one that belongs to this processor and data directory."),
		flowfile.Int(&s.timeoutSeconds, "Connection Timeout", 1).Alias("Connection Timeout (seconds)").Default("30").Doc("How many seconds to wait for the broker."),
		flowfile.Parsed(&s.keepAlive, "Keep Alive", flowfile.IntBetween(1, math.MaxUint16)).Alias("Keep Alive Interval (seconds)").Default("60").
			Doc("The seconds between signs of life, by which each side notices that the other is gone."),
		flowfile.Parsed(&s.will.payload, will, parseWill).Doc("What the broker publishes if this client vanishes without disconnecting."),
		flowfile.Parsed(&s.will.topic, "Last Will Topic", parseTopic).Required().DependsOn(will).Doc("The topic of the last will."),
		flowfile.Bool(&s.will.retained, "Last Will Retain").Default("false").Required().DependsOn(will).Doc("Whether the last will is kept for later subscribers."),
		qosProperty(&s.will.qos, "Last Will QoS Level").DependsOn(will).Doc("The last will's quality of service."),
		flowfile.Service(&s.reader, readerKey).Alias("record-reader").Doc("Reads records, where a FlowFile stands for many messages."),
		flowfile.Service(&s.writer, "Record Writer").Alias("record-writer").Doc("Writes those records."),
	}
}

func (s *settings) demarcatorProperty() *flowfile.Property {
	return flowfile.Text(&s.demarcator, demarcatorKey).Alias("message-demarcator").Env().IsSet(&s.demarcated)
}

func parseWill(text string) ([]byte, error) {
	if len(text) > math.MaxUint16 {
		return nil, fmt.Errorf("it is over %d bytes long", math.MaxUint16)
	}
	return []byte(text), nil
}

func (s *settings) prepare(setup *flowfile.Setup) {
	for uri := range strings.SplitSeq(s.uris, ",") {
		broker, err := url.Parse(strings.TrimSpace(uri))
		switch {
		case err != nil || broker.Hostname() == "" || defaultPort(broker.Scheme) == "":
			setup.Refuse(brokerKey, errors.New("each must be tcp://, ssl://, ws:// or wss:// and a host"))
		case broker.User != nil:
			setup.Refuse(brokerKey, errors.New("give the user and the password as Username and Password"))
		case s.tls != nil && !isSecure(broker):
			setup.Refuse(sslKey, fmt.Errorf("%s has no TLS; use ssl:// or wss://", broker))
		default:
			s.brokers = append(s.brokers, broker)
		}
	}
	if s.password != "" && s.username == "" {
		setup.Refuse("Password", errors.New("it needs a Username"))
	}
	if (s.reader == nil) != (s.writer == nil) {
		setup.Refuse(readerKey, errors.New("set both Record Reader and Record Writer, or neither"))
	} else if s.reader != nil && s.demarcator != "" {
		setup.Refuse(demarcatorKey, errors.New("it cannot be used with a Record Reader"))
	}
}

func defaultPort(scheme string) string {
	return map[string]string{"tcp": "1883", "ssl": "8883", "ws": "80", "wss": "443"}[scheme]
}

func isSecure(broker *url.URL) bool { return broker.Scheme == "ssl" || broker.Scheme == "wss" }

func (s *settings) timeout() time.Duration {
	return time.Duration(min(s.timeoutSeconds, math.MaxInt32)) * time.Second
}

// identity fits the 23 letters and digits that every broker accepts.
func (s *settings) identity(tx flowfile.Tx) string {
	return cmp.Or(s.clientID, fmt.Sprintf("millrace%x", sha256.Sum256([]byte(tx.Slot())))[:23])
}

// hasFixedID reports whether every node of a cluster would connect under one name. A broker keeps only the latest of them.
func (s *settings) hasFixedID(setup *flowfile.Setup) bool {
	return s.clientID != "" && !strings.Contains(setup.Properties[clientKey], "${")
}

// open connects to the first broker that will have it. Under version 5, that sends no more than window messages ahead.
func (s *settings) open(ctx context.Context, id string, window int, filter string) (*link, error) {
	var faults []error
	for _, broker := range s.brokers {
		hello := greeting{s, cmp.Or(s.version, version311), id, uint16(min(window, math.MaxUint16)), filter}
		l, err := hello.connect(ctx, broker)
		if s.version == auto && errors.Is(err, errVersion) {
			hello.level = version31
			l, err = hello.connect(ctx, broker)
		}
		if err == nil {
			return l, nil
		}
		if s.username != "" {
			err = fmt.Errorf("as %q: %w", s.username, err)
		}
		faults = append(faults, fmt.Errorf("cannot connect to %s: %w", broker, err))
	}
	return nil, errors.Join(faults...)
}

func (s *settings) dial(ctx context.Context, broker *url.URL) (conn net.Conn, err error) {
	address := net.JoinHostPort(broker.Hostname(), cmp.Or(broker.Port(), defaultPort(broker.Scheme)))
	if isSecure(broker) {
		conn, err = (&tls.Dialer{Config: connect.TLSOf(s.tls)}).DialContext(ctx, "tcp", address)
	} else {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	if err != nil || !strings.HasPrefix(broker.Scheme, "ws") {
		return conn, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	location := *broker
	location.Path = cmp.Or(location.Path, "/mqtt")
	origin := &url.URL{Scheme: strings.Replace(broker.Scheme, "ws", "http", 1), Host: broker.Host}
	socket, err := websocket.NewClient(&websocket.Config{Location: &location, Origin: origin, Protocol: []string{"mqtt"}, Version: websocket.ProtocolVersionHybi13}, conn)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("WebSocket: %w", err)
	}
	socket.PayloadType = websocket.BinaryFrame
	return framed{socket, conn}, nil
}

// framed closes the connection under a WebSocket, whose own Close would wait for a blocked write.
type framed struct {
	net.Conn
	under net.Conn
}

func (f framed) Close() error { return f.under.Close() }
