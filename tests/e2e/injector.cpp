#include "tests/e2e/injector.hpp"

#include "base/encoding.hpp"
#include "net/crypto.hpp"

namespace berth::e2e {

Injector::Injector(Mutation mutation) : mutation_(std::move(mutation)) {
  const net::KeyPair pair =
      net::issue_certificate({"localhost"}, net::wall_time() - 1h, net::wall_time() + 24h).value();
  certificate_ = pair.certificate;
  server_ = net::HttpServer::listen({.certificate = pair.certificate, .key = pair.key},
                                    std::bind_front(&Injector::answer, this))
                .value();
}

std::string Injector::configuration(std::string_view name) const {
  return formatted(R"({{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
    metadata: {{name: {}}}, webhooks: [{{name: inject.example.com, admissionReviewVersions: [v1],
    sideEffects: NoneOnDryRun, timeoutSeconds: 30, clientConfig: {{url: "https://localhost:{}/", caBundle: {}}},
    rules: [{{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}}]}}]}})",
                   name, server_->port(), to_base64(certificate_));
}

net::Task<net::Response> Injector::answer(net::ServerRequest request) {
  const Json review = parse_json(request.body).value_or(Json());
  JsonObject pod = at(review, "request.object").object();
  mutation_(pod, at(review, "request.dryRun").boolean());
  const JsonArray patch{JsonObject{{"op", "replace"}, {"path", "/spec"}, {"value", pod["spec"]}},
                        JsonObject{{"op", "replace"}, {"path", "/metadata"}, {"value", pod["metadata"]}}};
  const JsonObject response{{"uid", at(review, "request.uid").view()},
                            {"allowed", true},
                            {"patchType", "JSONPatch"},
                            {"patch", to_base64(to_text(patch))}};
  co_return net::json_response(
      200, JsonObject{{"apiVersion", "admission.k8s.io/v1"}, {"kind", "AdmissionReview"}, {"response", response}});
}

void append_sidecar(JsonObject& pod, std::string_view name, std::string_view cpu) {
  array_at(object_at(pod, "spec"), "containers")
      .push_back(
          yaml(formatted("{{name: {}, image: localhost/proxy, resources: {{requests: {{cpu: '{}'}}}}}}", name, cpu)));
}

}  // namespace berth::e2e
