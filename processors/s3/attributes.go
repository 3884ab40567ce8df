package s3

import (
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile"
)

const metadataPrefix = "X-Amz-Meta-"

// withErrorAttributes documents what fail writes.
func withErrorAttributes(writes map[string]string) map[string]string {
	maps.Copy(writes, map[string]string{
		"s3.exception":         "On failure, what went wrong.",
		"s3.statusCode":        "The HTTP status of a refusal.",
		"s3.errorCode":         "S3's name for it, such as NoSuchKey.",
		"s3.errorMessage":      "S3's message.",
		"s3.additionalDetails": "The headers of the refusal.",
	})
	return writes
}

// withObjectAttributes documents what succeed writes, too.
func withObjectAttributes(writes map[string]string) map[string]string {
	maps.Copy(writes, map[string]string{
		"s3.bucket":               "The bucket.",
		"s3.url":                  "The object's address.",
		"s3.etag":                 "Its ETag.",
		"s3.version":              "Its version, in a bucket that keeps them.",
		"s3.expirationTime":       "When a lifecycle rule will delete it, in milliseconds since 1970.",
		"s3.expirationTimeRuleId": "That rule.",
		"s3.sseAlgorithm":         "How the server has encrypted it.",
		"s3.encryptionStrategy":   "SSE_S3, SSE_KMS or SSE_C.",
	})
	return withErrorAttributes(writes)
}

func fail(tx flowfile.Tx, f flowfile.File, err error) {
	f.Set("s3.exception", err.Error())
	if refused, ok := errors.AsType[*serviceError](err); ok {
		f.Set("s3.statusCode", strconv.Itoa(refused.status))
		f.Set("s3.additionalDetails", strings.TrimPrefix(fmt.Sprint(refused.header), "map"))
		setIfAny(f, "s3.errorCode", refused.Code)
		setIfAny(f, "s3.errorMessage", refused.Message)
	}
	tx.Penalize(f)
	tx.Send(f, flowfile.Failure.Because(err.Error()))
}

func setIfAny(f flowfile.File, name, value string) {
	if value != "" {
		f.Set(name, value)
	}
}

func unquoted(etag string) string { return strings.Trim(etag, `"`) }

// succeed describes an object from the headers of a transfer.
func (s *store) succeed(tx flowfile.Tx, f flowfile.File, event flowfile.Event, object place, header http.Header) {
	address := s.url(object).String()
	f.Set("s3.bucket", object.bucket)
	f.Set("s3.url", address)
	setIfAny(f, "s3.etag", unquoted(header.Get("ETag")))
	setIfAny(f, "s3.version", header.Get("X-Amz-Version-Id"))
	if algorithm := header.Get(encryptionHeader); header.Get(customerHeader+"Algorithm") != "" {
		f.Set("s3.encryptionStrategy", "SSE_C")
	} else if algorithm != "" {
		f.Set("s3.sseAlgorithm", algorithm)
		setIfAny(f, "s3.encryptionStrategy", map[string]string{"AES256": "SSE_S3", "aws:kms": "SSE_KMS"}[algorithm])
	}
	var date, rule string
	if _, err := fmt.Sscanf(header.Get("X-Amz-Expiration"), "expiry-date=%q, rule-id=%q", &date, &rule); err == nil {
		if at, err := http.ParseTime(date); err == nil {
			f.Set("s3.expirationTime", strconv.FormatInt(at.UnixMilli(), 10))
			f.Set("s3.expirationTimeRuleId", unescapedOrAsIs(rule))
		}
	}
	tx.Report(f, event, address)
	tx.Send(f, flowfile.Success.Route())
}

func unescapedOrAsIs(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

// userMetadata has lower-case names, as S3 keeps them. Values beyond ASCII travel as encoded words.
func userMetadata(header http.Header) map[string]string {
	metadata := map[string]string{}
	for name, values := range header {
		if name, ok := strings.CutPrefix(name, metadataPrefix); ok {
			value := strings.Join(values, ",")
			if plain, err := new(mime.WordDecoder).DecodeHeader(value); err == nil {
				value = plain
			}
			metadata[strings.ToLower(name)] = value
		}
	}
	return metadata
}
