#include "simulate/runners.hpp"

namespace berth::simulate {

using Ending = GitHub::Ending;

Runners::Runners(Setting* setting, Cluster* cluster, GitHub* github)
    : setting_(setting), cluster_(cluster), github_(github) {
  cluster->watch(this);
  github->hooks.on_job_for_runner = [this](PodId runner, JobId job) { take(runner, job); };
  github->hooks.on_dismissal = [this](PodId runner) {
    setting_->agenda.after(0s, [this, runner] {
      if (running(runner) != nullptr) cluster_->end(*cluster_->pod(runner), 0);
    });
  };
}

Runners::Program* Runners::running(PodId runner) {
  const auto found = programs_.find(runner);
  return found == programs_.end() || found->second.stopped ? nullptr : &found->second;
}

bool Runners::needs(PodId workflow) const {
  const auto owner = owners_.find(workflow);
  const auto program = owner == owners_.end() ? programs_.end() : programs_.find(owner->second);
  return program != programs_.end() && !program->second.stopped;
}

void Runners::pod_changed(const Pod& pod, Change change) {
  if (pod.api.role == model::Role::runner) runner_changed(pod, change);
  if (pod.api.role != model::Role::workflow) return;
  const auto owner = owners_.find(pod.id);
  if (owner == owners_.end()) return;
  const PodId runner = owner->second;
  if (change == Change::started) work(runner);
  if (change != Change::stopped && change != Change::removed) return;
  owners_.erase(owner);
  setting_->agenda.after(0s, [this, runner] { finish(runner, Ending::runner_lost); });
}

void Runners::runner_changed(const Pod& pod, Change change) {
  if (change == Change::started) {
    setting_->agenda.after(setting_->timings.runner_connect, [this, id = pod.id] { connect(id); });
  } else if (Program* program = change == Change::stopped ? running(pod.id) : nullptr) {
    program->stopped = true;
    github_->disconnect(*pod.pool, pod.name());
  } else if (change == Change::removed) {
    // The garbage collector takes what the runner owned.
    if (const PodId workflow = programs_[pod.id].workflow; workflow != 0)
      setting_->agenda.after(0s, [this, workflow] { delete_workflow_pod(workflow); });
    programs_.erase(pod.id);
  }
}

void Runners::connect(PodId runner) {
  if (running(runner) == nullptr) return;
  Pod& pod = *cluster_->pod(runner);
  if (broken_pools.contains(*pod.pool)) {
    cluster_->end(pod, 1, "container runner: Error");
  } else if (!github_->connect(pod)) {
    cluster_->end(pod, 0);
  }
}

void Runners::take(PodId runner, JobId job) {
  Program& program = programs_.at(runner);
  program.job = job;
  if (on_taken) on_taken(*cluster_->pod(runner));
  if (program.hook.mold == nullptr) {
    work(runner);
  } else {
    setting_->agenda.after(setting_->timings.hook_start, [this, runner] { make_workflow_pod(runner); });
  }
}

void Runners::make_workflow_pod(PodId runner) {
  Program* program = running(runner);
  if (program == nullptr) return;
  const Pod& owner = *cluster_->pod(runner);
  const Hook& hook = program->hook;
  // The hook does not try again.
  if (!is_admitted(*hook.mold)) {
    finish(runner, Ending::no_room);
    return;
  }
  program->workflow = cluster_
                          ->create({.api = {.key = {owner.api.key.space, model::workflow_pod_of(owner.name())},
                                            .role = model::Role::workflow,
                                            .pool = owner.api.pool,
                                            .runner = owner.name(),
                                            .protection = model::Protection::full,
                                            .pinned_to = hook.shares_node && !hook.gated ? owner.api.node : Name(),
                                            .gated = hook.gated},
                                    .mold = hook.mold,
                                    .pool = owner.pool,
                                    .priority = owner.priority})
                          .id;
  owners_[program->workflow] = runner;
  setting_->agenda.after(setting_->timings.hook_timeout, [this, runner] {
    if (const Program* waiting = running(runner); waiting != nullptr && !waiting->working)
      finish(runner, Ending::no_room);
  });
}

void Runners::work(PodId runner) {
  Program* program = running(runner);
  if (program == nullptr) return;
  program->working = true;
  if (on_work) on_work(*program->job);
  setting_->agenda.after(github_->job(*program->job).duration, [this, runner] { finish(runner, Ending::succeeded); });
}

void Runners::finish(PodId runner, Ending ending) {
  Program* program = running(runner);
  if (program == nullptr) return;
  program->stopped = true;
  delete_workflow_pod(std::exchange(program->workflow, 0));
  const Pod& pod = *cluster_->pod(runner);
  github_->finish(*pod.pool, pod.name(), ending);
  // Either may reach the operator first: the message, or the pod's end.
  setting_->agenda.after(setting_->dice.up_to(setting_->mishaps.call_time), [this, runner] {
    if (Pod* done = cluster_->pod(runner)) cluster_->end(*done, 0);
  });
}

void Runners::sweep_after(PodId runner) {
  const auto program = programs_.find(runner);
  Pod* workflow = program != programs_.end() ? cluster_->pod(program->second.workflow) : nullptr;
  if (workflow != nullptr) cluster_->remove(*workflow, Actor::berth, false);
}

void Runners::delete_workflow_pod(PodId workflow) {
  owners_.erase(workflow);
  if (Pod* pod = cluster_->pod(workflow)) cluster_->remove(*pod, Actor::other, true);
}

}  // namespace berth::simulate
