package s3

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/transfer"
)

// mock answers as no healthy server would.
func mock(t testing.TB, handle http.HandlerFunc) props {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return props{"Endpoint Override URL": server.URL, "Bucket": "b"}
}

func TestBrokenDownloadIsTriedAgainAndDamagedOneFails(t *testing.T) {
	var broken atomic.Bool
	sums := map[string]string{"CRC32": "y/Q5Jg==", "CRC32C": "4waSgw==", "CRC64NVME": "rosUhgp5mIg=", "SHA1": "98O8HYCOBHMq32eZZczDTKeuNEE="}
	r := flowtest.New(t, FetchS3Object, mock(t, func(w http.ResponseWriter, r *http.Request) {
		algorithm, content := strings.TrimPrefix(r.URL.Path, "/b/"), "123456789"
		w.Header().Set("Content-Length", "9")
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("X-Amz-Expiration", `expiry-date="Sun, 23 Dec 2012 00:00:00 GMT", rule-id="old%20logs"`)
		if algorithm == "damaged" {
			algorithm, content = "CRC32", "123456780"
		} else if algorithm == "SHA1" && !broken.Swap(true) {
			content = "1234"
		}
		w.Header().Set("X-Amz-Checksum-"+algorithm, sums[algorithm])
		fmt.Fprint(w, content)
	}))
	for _, name := range []string{"CRC32", "SHA1", "CRC32C", "CRC64NVME", "damaged"} {
		r.Enqueue("old", attrs{"filename": name})
	}
	if wantError(t, r.Try(), "s3://b/SHA1"); r.Queued() != 1 {
		t.Errorf("%d are queued", r.Queued())
	}
	for _, output := range r.Run().Want(flowfile.Success, 4) {
		output.WantContent("123456789").WantAttr("hash.algorithm", output.Attributes["filename"]).WantAttr("s3.expirationTime", "1356220800000").WantAttr("s3.expirationTimeRuleId", "old logs")
	}
	r.One(flowfile.Failure).WantContent("old").WantReason("checksum")
}

func TestMarkerWaitsAndBusyServerIsAskedAgain(t *testing.T) {
	var lock sync.Mutex
	var stored []string
	var refused atomic.Bool
	r := flowtest.New(t, PutS3Object, with(mock(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method != http.MethodPut:
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/b/input-1" && !refused.Swap(true):
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			lock.Lock()
			defer lock.Unlock()
			stored = append(stored, r.URL.Path+" "+r.Header.Get("X-Amz-Acl")+r.Header.Get("X-Amz-Grant-Read"))
		}
	}), props{"Canned ACL": "BucketOwnerFullControl"}))
	r.Enqueue("data").Send("", attrs{"filename": "_SUCCESS", "s3.permissions.read.users": "abc, a@example.com"}).Want(flowfile.Success, 2)
	if want := []string{"/b/input-1 bucket-owner-full-control", `/b/_SUCCESS id="abc", emailAddress="a@example.com"`}; !slices.Equal(stored, want) {
		t.Errorf("got %q", stored)
	}
}

func TestErrorInsideSuccessAbortsTheUploadAndOldUploadsAreSwept(t *testing.T) {
	aborted := make(chan string, 9)
	r := flowtest.New(t, PutS3Object, with(mock(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch query := r.URL.Query(); {
		case r.Method == http.MethodGet:
			id, begun := "old", time.Now().AddDate(0, 0, -8)
			if !query.Has("key-marker") {
				id, begun = "recent", time.Now()
			}
			fmt.Fprintf(w, "<ListMultipartUploadsResult><IsTruncated>%t</IsTruncated><NextKeyMarker>k</NextKeyMarker>"+
				"<Upload><Key>k</Key><UploadId>%s</UploadId><Initiated>%s</Initiated></Upload></ListMultipartUploadsResult>", id != "old", id, begun.Format(time.RFC3339))
		case query.Has("uploads"):
			fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>ours</UploadId></InitiateMultipartUploadResult>")
		case r.Method == http.MethodPost:
			fmt.Fprint(w, "  <Error><Code>InvalidPart</Code></Error>")
		case r.Method == http.MethodDelete:
			aborted <- query.Get("uploadId")
		}
	}), props{"Multipart Threshold": "5 MB"}))
	r.Send(strings.Repeat("x", minPart+1)).One(flowfile.Failure).WantAttr("s3.errorCode", "InvalidPart")
	if len(aborted) != 2 || <-aborted != "old" || <-aborted != "ours" {
		t.Error("the old upload and ours were not the two to be aborted")
	}
}

func TestListingTakesNoStrangeAnswerForEmpty(t *testing.T) {
	for answer, problem := range map[string]string{
		"<html></html>": "not a listing", "": "not S3's", "<ListBucketResult><Contents><Key>a</Key></Contents>": "not S3's",
		"<ListBucketResult><IsTruncated>true</IsTruncated><NextMarker>a</NextMarker></ListBucketResult>": "another page",
	} {
		wantError(t, flowtest.New(t, ListS3, mock(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) })).Try(), problem)
	}
}

// bucketOf is a mock whose listing, of a thousand objects a page, grows by add.
func bucketOf(t testing.TB) (settings props, add func(key, etag string, modified time.Time)) {
	var lock sync.Mutex
	var objects []string
	settings = mock(t, func(w http.ResponseWriter, r *http.Request) {
		lock.Lock()
		defer lock.Unlock()
		from, _ := strconv.Atoi(r.FormValue("marker"))
		to := min(from+1000, len(objects))
		fmt.Fprintf(w, "<ListBucketResult><IsTruncated>%t</IsTruncated><NextMarker>%d</NextMarker>%s</ListBucketResult>", to < len(objects), to, strings.Join(objects[from:to], ""))
	})
	return settings, func(key, etag string, modified time.Time) {
		lock.Lock()
		defer lock.Unlock()
		objects = append(objects, fmt.Sprintf("<Contents><Key>%s</Key><LastModified>%s</LastModified><ETag>&quot;%s&quot;</ETag><Size>1024</Size><StorageClass>STANDARD</StorageClass></Contents>",
			key, modified.Format(time.RFC3339), etag))
	}
}

func TestAnUploadOfDaysIsListedOnceInABusyBucket(t *testing.T) {
	settings, add := bucketOf(t)
	now := time.Now()
	var keys []string
	for i := range 3 * transfer.Remembered {
		keys = append(keys, fmt.Sprint(i))
		add(keys[i], "whole", now.Add(-time.Duration(i)*time.Second))
	}
	add("earlier upload", "parts-2", now.Add(-time.Hour))
	r := flowtest.New(t, ListS3, settings)
	wantListed(t, r, append(keys, "earlier upload")...)
	if size := len(r.State()); size > transfer.Remembered+4 {
		t.Errorf("the state has %d entries", size)
	}
	add("slow upload", "parts-9", now.AddDate(0, 0, -30))
	add("small upload", "whole", now.Add(-20*time.Minute))
	wantListed(t, r.Restart(), "slow upload", "small upload")
	wantListed(t, r)
}

func BenchmarkListing(b *testing.B) {
	const count = 200_000
	settings, add := bucketOf(b)
	for i := range count {
		add(fmt.Sprintf("exports/orders/part-%08d.json", i), fmt.Sprintf("%032x", i), time.Now().Add(-time.Duration(i)*time.Second))
	}
	r := flowtest.New(b, ListS3, settings)
	r.Trigger().Want(flowfile.Success, count)
	r.Clear()
	for b.Loop() {
		r.Trigger().Want(flowfile.Success, 0)
	}
}

func TestAttributesCannotRedirectARequest(t *testing.T) {
	r := flowtest.New(t, DeleteS3Object, with(mock(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was sent", r.URL) }),
		props{"Bucket": "${s3.bucket}", "Region": attributeRegion}))
	good := attrs{"s3.bucket": "b", "s3.region": "r"}
	for _, bad := range []attrs{{"filename": ""}, {"filename": "/"}, {"filename": "a/.."}, {"filename": "a/../../other/k"}, {"s3.bucket": "b/other"}, {"s3.bucket": ".."}, {"s3.region": "r/#"}} {
		r.Enqueue("", good, bad)
	}
	r.Run().Want(flowfile.Failure, 7)
}

func TestKMSKeyAndPayerAreNamedToTheServer(t *testing.T) {
	echo := mock(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(encryptionHeader, r.Header.Get(encryptionHeader))
		w.Header().Set("ETag", r.Header.Get(encryptionHeader+"-Aws-Kms-Key-Id")+r.Header.Get("X-Amz-Request-Payer"))
	})
	kms := flowtest.Service("kms", StandardS3EncryptionService, props{"Encryption Strategy": "SSE_KMS", "KMS Key ID": "alias/data"})
	echo["Encryption Service"] = "kms"
	flowtest.New(t, PutS3Object, echo, kms).Send("x").One(flowfile.Success).WantAttr("s3.encryptionStrategy", "SSE_KMS").WantAttr("s3.etag", "alias/data")
	flowtest.New(t, FetchS3Object, with(echo, props{"requester-pays": "true"}), kms).Send("").One(flowfile.Success).WantAttr("s3.etag", "requester")
}

func TestProxyGetsTheRequest(t *testing.T) {
	proxy, _ := url.Parse(mock(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) })["Endpoint Override URL"])
	flowtest.New(t, FetchS3Object, props{"Endpoint Override URL": endpoint, "Bucket": "b", "Proxy Host": proxy.Hostname(), "Proxy Host Port": proxy.Port()}).
		Send("").One(flowfile.Success).WantContent(endpoint + "/b/input-1")
}

func TestAddresses(t *testing.T) {
	for want, object := range map[string]place{
		"https://data.s3.eu-west-1.amazonaws.com/a%20b/c%2Bd": {"eu-west-1", "data", "a b/c+d"},
		"https://s3.eu-west-1.amazonaws.com/my.data/a":        {"eu-west-1", "my.data", "a"},
		"https://data.s3.cn-north-1.amazonaws.com.cn/":        {"cn-north-1", "data", ""},
	} {
		if got := new(store).url(object).String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.String().Draw(t, "key")
		got, err := url.Parse(new(store).url(place{"r", "b", key}).String())
		if err != nil || got.Path != "/"+key || got.Host != "b.s3.r.amazonaws.com" || got.RawQuery != "" {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func TestInvalidSettings(t *testing.T) {
	for problem, settings := range map[string]props{
		"both its ID": {"Access Key": "a"}, "Signer Override": {"Signer Override": "S3SignerType"}, "5 MB": {"Multipart Part Size": "1 MB"},
		"canned ACL": {"Canned ACL": "Open"}, "http or https": {"Endpoint Override URL": "ftp://127.0.0.1"}, "host and a port": {"Proxy Host": "127.0.0.1"},
	} {
		flowtest.Invalid(t, PutS3Object, with(props{"Endpoint Override URL": endpoint}, settings), problem)
	}
}

func FuzzPage(f *testing.F) {
	f.Add("<ListBucketResult><EncodingType>url</EncodingType><IsTruncated>true</IsTruncated><Contents><Key>a+%2B</Key></Contents></ListBucketResult>")
	f.Add("<ListVersionsResult><IsTruncated>true</IsTruncated><Version/></ListVersionsResult>")
	f.Fuzz(func(t *testing.T, answer string) {
		for _, query := range []url.Values{{"marker": {"a"}}, {"list-type": {"2"}}, {"versions": {""}}} {
			var p page
			if p.parse([]byte(answer)) != nil {
				return
			}
			if _, next, err := p.objects(query); err == nil && (p.truncated != (next != nil) || next.Encode() == query.Encode()) {
				t.Errorf("%v leads to %v", query, next)
			}
		}
	})
}

func TestAPageOfVersionsIsReadWhole(t *testing.T) {
	var p page
	err := p.parse([]byte(`<?xml version="1.0" encoding="UTF-8"?><ListVersionsResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">
		<Version><Key> a&amp;<![CDATA[<b]]> </Key><VersionId>v</VersionId><IsLatest>true</IsLatest><ETag>"e"</ETag><Size>5000000000</Size>
		<LastModified>2024-05-01T10:20:30.500Z</LastModified><Owner><ID>o</ID><DisplayName>n</DisplayName></Owner><StorageClass>GLACIER</StorageClass></Version>
		<DeleteMarker><Key>gone</Key><VersionId>w</VersionId></DeleteMarker><CommonPrefixes><Prefix>p/</Prefix></CommonPrefixes></ListVersionsResult>`))
	want := []*listedObject{{
		Key: " a&<b ", ETag: "e", StorageClass: "GLACIER", LastModified: time.Date(2024, 5, 1, 10, 20, 30, 5e8, time.UTC), Size: 5e9, Owner: "o", Version: "v", IsLatest: true,
	}}
	if err != nil || !reflect.DeepEqual(p.listed, want) {
		t.Errorf("got %+v, %v", p.listed, err)
	}
}
