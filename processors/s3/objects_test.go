package s3

import (
	"encoding/xml"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testcert"
	"github.com/millrace/millrace/internal/testserver"
	web "github.com/millrace/millrace/processors/http"
	"github.com/millrace/millrace/processors/record"
)

func TestOddKeysSurviveEveryProcessor(t *testing.T) {
	b := newBucket(t)
	keys := []string{"plain", "a b+c&d=e?f#g%20h", "día/über/日本.csv", "quote\"'<>;,:@$*()[]{}|^`~!", "tab\tin"}
	put, fetch, remove := b.processor(PutS3Object, nil), b.processor(FetchS3Object, nil), b.processor(DeleteS3Object, nil)
	for _, key := range keys {
		put.Enqueue("in "+key, attrs{"filename": key})
		fetch.Enqueue("", attrs{"filename": key})
		remove.Enqueue("", attrs{"filename": key})
	}
	put.Run().Want(flowfile.Success, len(keys))[0].WantAttr("s3.key", "plain").WantAttr("s3.apimethod", "putobject").WantAttr("s3.url", endpoint+"/"+b.name+"/plain")
	for _, listing := range []props{{"List Type": "1"}, {"List Type": "2"}, {"Use Versions": "true"}} {
		wantListed(t, b.processor(ListS3, listing), keys...)
	}
	wantListed(t, b.processor(ListS3, props{"prefix": "día/"}), keys[2])
	wantListed(t, b.processor(ListS3, props{"prefix": "d", "delimiter": "/"}))
	fetched := fetch.Run().Want(flowfile.Success, len(keys))
	for i, key := range keys {
		fetched[i].WantContent("in " + key)
	}
	fetched[1].WantAttr("filename", keys[1])
	fetched[2].WantAttr("filename", "日本.csv").WantAttr("path", "día/über").WantAttr("absolute.path", keys[2])
	remove.Run().Want(flowfile.Success, len(keys))
	wantListed(t, b.processor(ListS3, nil))
}

func TestDescriptionIsStored(t *testing.T) {
	b := newBucket(t)
	b.processor(PutS3Object, props{
		"Content Type": "text/csv", "Cache Control": "no-cache", "Storage Class": "StandardInfrequentAccess", "server-side-encryption": "AES256",
		"Object Tags Prefix": "tag.", "Remove Tag Prefix": "true", "team": "${team}",
	}, flowtest.Version("1.28.1")).Send("0123456789", attrs{"filename": "a", "team": "Zürich", "tag.stage": "raw data"}).One(flowfile.Success).
		WantAttr("s3.usermetadata", "team=Zürich").WantAttr("s3.contenttype", "text/csv").WantAttr("s3.storeClass", "STANDARD_IA").WantAttr("s3.etag", "781e5e245d69b566979b86e28d23f2c7")
	details := props{"Write Object Tags": "true", "Write User Metadata": "true"}
	b.processor(ListS3, details).Trigger().One(flowfile.Success).
		WantAttr("s3.tag.stage", "raw data").WantAttr("s3.user.metadata.team", "Zürich").WantAttr("s3.length", "10").WantAttr("s3.storeClass", "STANDARD_IA").WantAttr("s3.isLatest", "true")
	listing := b.processor(ListS3, with(details, props{"Record Writer": "json"}), flowtest.Service("json", record.JSONRecordSetWriter, nil)).Trigger().One(flowfile.Success)
	if listing.WantAttr("record.count", "1"); !strings.Contains(listing.Content, `"latest":true,"versionId":null,"tags":{"stage":"raw data"},"userMetadata":{"team":"Zürich"}`) {
		t.Errorf("got %s", listing.Content)
	}
	b.processor(FetchS3Object, props{"Range Start": "2 B", "Range Length": "3 B"}).Send("", attrs{"filename": "a"}).One(flowfile.Success).
		WantContent("234").WantAttr("mime.type", "text/csv").WantAttr("team", "Zürich").WantAttr("s3.encryptionStrategy", "SSE_S3")
}

func TestListingFollowsPagesAndFindsLateObjects(t *testing.T) {
	b := newBucket(t)
	var begun struct {
		ID string `xml:"UploadId"`
	}
	b.check(xml.Unmarshal([]byte(b.call(http.MethodPost, "late", url.Values{"uploads": {""}}, "")), &begun))
	keys := b.fill(2100)
	for _, listing := range []props{{"List Type": "2"}, {"Use Versions": "true"}} {
		wantListed(t, b.processor(ListS3, listing), keys...)
	}
	r := b.processor(ListS3, nil)
	wantListed(t, r, keys...)

	late := &upload{store: b.store, object: b.at("late"), content: strings.NewReader("x"), id: begun.ID}
	header, err := late.put(t.Context(), url.Values{"uploadId": {late.id}, "partNumber": {"1"}}, nil, 0, 1)
	b.check(err)
	_, err = late.complete(t.Context(), []part{{1, header.Get("ETag")}})
	b.check(err)
	b.call(http.MethodPut, "changing", nil, "1")
	wantListed(t, r.Restart(), "late", "changing")
	b.call(http.MethodPut, "changing", nil, "2")
	wantListed(t, r, "changing")
	wantListed(t, r)
	wantListed(t, b.processor(ListS3, props{"Minimum Object Age": "1 hour"}))
}

func TestVersions(t *testing.T) {
	b, name := newBucket(t), attrs{"filename": "a"}
	b.call(http.MethodPut, "", url.Values{"versioning": {""}}, "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>")
	put := b.processor(PutS3Object, nil)
	for i := range 20 {
		put.Enqueue(fmt.Sprint(i), name)
	}
	first := put.Run().Want(flowfile.Success, 20)[0].Attributes
	b.processor(ListS3, props{"Use Versions": "true"}).Trigger().Want(flowfile.Success, 20)
	b.processor(FetchS3Object, nil).Send("", name).One(flowfile.Success).WantContent("19")
	version := props{"Version": first["s3.version"]}
	b.processor(FetchS3Object, version).Send("", name).One(flowfile.Success).WantContent("0")
	b.processor(DeleteS3Object, version).Send("", name).One(flowfile.Success)
	b.processor(FetchS3Object, version).Send("", name).One(flowfile.Failure).WantAttr("s3.statusCode", "404")
}

func TestMultipartAndEmptyObjects(t *testing.T) {
	b := newBucket(t)
	large, _ := io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{1}), 2*minPart+1))
	put := b.processor(PutS3Object, props{"Multipart Threshold": "5 MB", "Multipart Part Size": "5 MB", "Content Type": "x/y"}).Enqueue(string(large)).Send("")
	if stored := put.Want(flowfile.Success, 2)[0].WantAttr("s3.apimethod", "multipartupload"); !strings.HasSuffix(stored.Attributes["s3.etag"], "-3") {
		t.Errorf("the ETag %s is not that of three parts", stored.Attributes["s3.etag"])
	}
	fetched := b.processor(FetchS3Object, nil).Enqueue("old").Send("old").Want(flowfile.Success, 2)
	fetched[0].WantContent(string(large)).WantAttr("mime.type", "x/y")
	fetched[1].WantContent("")
}

func TestCustomerKeyIsNeededToRead(t *testing.T) {
	b, large := newBucket(t), strings.Repeat("0123456789", minPart/8)
	key := flowtest.Service("key", StandardS3EncryptionService, props{"encryption-strategy": "SSE_C", "key-id-or-key-material": strings.Repeat("A", 43) + "="})
	b.processor(PutS3Object, props{"Encryption Service": "key", "Multipart Threshold": "5 MB", "Multipart Part Size": "5 MB"}, key).Enqueue("small").Send(large).Want(flowfile.Success, 2)
	b.processor(FetchS3Object, nil).Enqueue("").Send("").Want(flowfile.Failure, 2)
	fetched := b.processor(FetchS3Object, props{"Encryption Service": "key"}, key).Enqueue("").Send("").Want(flowfile.Success, 2)
	fetched[0].WantContent("small").WantAttr("s3.encryptionStrategy", "SSE_C")
	fetched[1].WantContent(large)
}

func TestRefusalsAreNamed(t *testing.T) {
	b := newBucket(t)
	b.processor(FetchS3Object, nil).Send("kept", attrs{"filename": "none"}).One(flowfile.Failure).
		WantContent("kept").WantAttr("s3.errorCode", "NoSuchKey").WantAttr("s3.statusCode", "404").WantReason(b.name + "/none")
	b.processor(PutS3Object, props{"Access Key": "reader", "Secret Key": "reader-secret"}).Send("x").One(flowfile.Failure).WantAttr("s3.errorCode", "AccessDenied")
	wantError(t, b.processor(ListS3, props{"Bucket": "no-such-bucket"}).Try(), "NoSuchBucket", "no-such-bucket")

	r := b.processor(PutS3Object, props{"Secret Key": "wrong-secret"}).Enqueue("x")
	err := r.Try()
	if wantError(t, err, "SignatureDoesNotMatch"); r.Queued() != 1 || strings.Contains(err.Error()+r.Log(), "wrong-secret") {
		t.Errorf("%d queued after %v", r.Queued(), err)
	}
}

func TestCertificatesAreVerified(t *testing.T) {
	b, secure := newBucket(t), props{"Endpoint Override URL": secureEndpoint}
	wantError(t, b.processor(ListS3, secure).Try(), "certificate")
	trust := flowtest.Service("tls", web.PEMEncodedSSLContextProvider, testcert.Identity{CertificatePEM: testserver.Do(t, "certificate")}.Trust())
	secure["SSL Context Service"] = "tls"
	b.processor(PutS3Object, secure, trust).Send("over TLS").One(flowfile.Success)
	b.processor(FetchS3Object, secure, trust).Send("").One(flowfile.Success).WantContent("over TLS")
}
