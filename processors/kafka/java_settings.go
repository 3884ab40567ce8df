package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/flowfile"
)

// javaSettings are the Java client's own, which a flow adds as properties under Kafka's names.
type javaSettings struct {
	requestTimeout, idle time.Duration
	anyHostName          bool

	session, heartbeat, rebalance   time.Duration
	instance                        string
	balancers                       []kgo.GroupBalancer
	fetchBytes, partitionFetchBytes int

	linger, transactionLife time.Duration
	buffer                  int64
	repeats                 bool
}

func (s *javaSettings) properties() []*flowfile.Property {
	return added(
		millis(&s.requestTimeout, "request.timeout.ms", 1000, 15*60_000).Doc("How long a broker may take to answer a request. Unset, 10 seconds."),
		millis(&s.idle, "connections.max.idle.ms", 1000, 15*60_000).Doc("When an unused connection is closed."),
		flowfile.Parsed(&s.anyHostName, "ssl.endpoint.identification.algorithm", func(text string) (bool, error) {
			if text = strings.TrimSpace(text); text != "" && !strings.EqualFold(text, "https") {
				return false, fmt.Errorf("%q is neither https nor empty", text)
			}
			return text == "", nil
		}).AllowEmpty().Default("https").Doc("Set to the empty text, a trusted certificate is accepted whichever host it names."),
		flowfile.JavaOnly("send.buffer.bytes"), flowfile.JavaOnly("receive.buffer.bytes"),
	)
}

func (s *javaSettings) consumerProperties() []*flowfile.Property {
	size := flowfile.IntBetween(1, 64<<20)
	return added(
		millis(&s.session, "session.timeout.ms", 1, math.MaxInt32).Default("45000").Doc("How long the group keeps the partitions of a member that has died."),
		millis(&s.heartbeat, "heartbeat.interval.ms", 1, math.MaxInt32).Default("1000").Doc("How often a member reports to its group, and so learns of a rebalance."),
		millis(&s.rebalance, "max.poll.interval.ms", 1, math.MaxInt32).Default("300000").Doc("How long a rebalance waits for this member."),
		flowfile.Text(&s.instance, "group.instance.id").Doc("The member's lasting name, which no other may have. Unset, it follows from the data directory and the processor."),
		flowfile.Parsed(&s.balancers, "partition.assignment.strategy", parseAssignors).Default("RangeAssignor,RoundRobinAssignor").
			Doc("The ways of sharing out partitions that this member offers, best first."),
		flowfile.Parsed(&s.fetchBytes, "fetch.max.bytes", size).Default("4194304").Doc("How much one fetch asks of a broker, which sends a larger batch whole."),
		flowfile.Parsed(&s.partitionFetchBytes, "max.partition.fetch.bytes", size).Default("1048576").Doc("How much of that may come from one partition."),
	)
}

func (s *javaSettings) producerProperties() []*flowfile.Property {
	return added(
		millis(&s.linger, "linger.ms", 0, 60_000).Doc("How long a message may wait for others of the FlowFiles in hand."),
		// The default is the longest that a broker allows by default, so that large FlowFiles fit.
		millis(&s.transactionLife, "transaction.timeout.ms", 1, math.MaxInt32).Default("900000").Doc("When the broker aborts an open transaction."),
		flowfile.Parsed(&s.buffer, "buffer.memory", func(text string) (int64, error) {
			size, err := flowfile.IntBetween(1, math.MaxInt)(text)
			return int64(size), err
		}).Doc("How many bytes may wait in memory to be sent. Unset, 16 MB."),
		flowfile.Choice(&s.repeats, "enable.idempotence", flowfile.Opt("true", false), flowfile.Opt("false", true)).Default("true").
			Doc("Whether the broker drops a batch that the client sends again after a lost reply."),
		flowfile.JavaOnly("batch.size"),
	)
}

// added keeps properties out of forms until they are set, as in NiFi.
func added(properties ...*flowfile.Property) []*flowfile.Property {
	for _, property := range properties {
		property.Env().Retired()
	}
	return properties
}

// millis binds a bare number of milliseconds, or a duration with its unit.
func millis(field *time.Duration, key string, least, most int64) *flowfile.Property {
	return flowfile.Parsed(field, key, func(text string) (time.Duration, error) {
		duration, err := flowfile.ParseDuration(text + " ms")
		if err != nil {
			duration, err = flowfile.ParseDuration(text)
		}
		if err != nil || duration.Milliseconds() < least || duration.Milliseconds() > most {
			return 0, fmt.Errorf("%q is not a number of milliseconds from %d to %d", text, least, most)
		}
		return duration, nil
	})
}

// parseAssignors leaves out those that are not built, since a group needs only one that all its members offer.
func parseAssignors(text string) (balancers []kgo.GroupBalancer, err error) {
	for _, class := range splitList(text) {
		switch flowfile.ShortType(class) {
		case "RangeAssignor":
			balancers = append(balancers, kgo.RangeBalancer())
		case "RoundRobinAssignor":
			balancers = append(balancers, kgo.RoundRobinBalancer())
		}
	}
	if len(balancers) == 0 {
		err = fmt.Errorf("a list without RangeAssignor or RoundRobinAssignor: %w", flowfile.ErrUnsupported)
	}
	return balancers, err
}

func (s *javaSettings) options() (options []kgo.Opt) {
	if s.requestTimeout > 0 {
		options = append(options, kgo.RequestTimeoutOverhead(s.requestTimeout))
	}
	if s.idle > 0 {
		options = append(options, kgo.ConnIdleTimeout(s.idle))
	}
	return options
}

// verifying checks a certificate's chain without its name, if the flow asks for that.
func (s *javaSettings) verifying(config *tls.Config) *tls.Config {
	if !s.anyHostName || config.InsecureSkipVerify {
		return config
	}
	config = config.Clone()
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
	return config
}
