#include "simulate/runners.hpp"

#include "base/text.hpp"
#include "simulate/molds.hpp"

namespace berth::simulate {
namespace {

using Ending = GitHub::Ending;

constexpr int steps_per_job = 2;
/// With the job's own work before and after them.
constexpr int phases = steps_per_job + 2;

}  // namespace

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

bool Runners::needs(PodId pod) const {
  const auto owner = owners_.find(pod);
  const auto program = owner == owners_.end() ? programs_.end() : programs_.find(owner->second);
  return program != programs_.end() && !program->second.stopped;
}

void Runners::pod_changed(const Pod& pod, Change change) {
  if (pod.api.role == model::Role::runner) runner_changed(pod, change);
  if (pod.api.role != model::Role::workflow && pod.api.role != model::Role::step) return;
  const auto owner = owners_.find(pod.id);
  if (owner == owners_.end()) return;
  const PodId runner = owner->second;
  if (change == Change::started) pod.api.role == model::Role::step ? run_step(runner) : work(runner);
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
    for (const PodId owned : {programs_[pod.id].workflow, programs_[pod.id].step}) {
      if (owned != 0) setting_->agenda.after(0s, [this, owned] { delete_hook_pod(owned); });
    }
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
  // The hook does not try again.
  if (!is_admitted(*program->hook.mold)) {
    finish(runner, Ending::no_room);
    return;
  }
  program->workflow = make_hook_pod(owner, model::Role::workflow, model::workflow_pod_of(owner.name()));
  setting_->agenda.after(setting_->timings.hook_timeout, [this, runner] {
    if (const Program* waiting = running(runner); waiting != nullptr && !waiting->working)
      finish(runner, Ending::no_room);
  });
}

PodId Runners::make_hook_pod(const Pod& owner, model::Role role, const std::string& name) {
  const Hook& hook = programs_.at(owner.id).hook;
  const Pod& made = cluster_->create({.api = {.key = {owner.api.key.space, name},
                                              .role = role,
                                              .pool = owner.api.pool,
                                              .runner = owner.name(),
                                              .protection = model::Protection::full,
                                              .pinned_to = hook.shares_node && !hook.gated ? owner.api.node : Name(),
                                              .gated = hook.gated},
                                      .mold = hook.mold,
                                      .pool = owner.pool,
                                      .priority = priority_of(hook.mold->shape, false)});
  owners_[made.id] = owner.id;
  return made.id;
}

void Runners::work(PodId runner) {
  Program* program = running(runner);
  if (program == nullptr) return;
  program->working = true;
  if (on_work) on_work(*program->job, *cluster_->pod(runner)->pool);
  const Duration duration = github_->job(*program->job).duration;
  if (!program->hook.has_steps) {
    setting_->agenda.after(duration, [this, runner] { finish(runner, Ending::succeeded); });
    return;
  }
  setting_->agenda.after(duration / phases,
                         [this, runner] { make_step_pod(runner, setting_->now() + setting_->timings.hook_timeout); });
}

void Runners::make_step_pod(PodId runner, Time deadline) {
  Program* program = running(runner);
  if (program == nullptr) return;
  if (setting_->now() >= deadline) {
    finish(runner, Ending::no_room);
    return;
  }
  // It comes from a Job, whose controller tries again.
  if (!is_admitted(*program->hook.mold)) {
    setting_->agenda.after(1s, [this, runner, deadline] { make_step_pod(runner, deadline); });
    return;
  }
  const Pod& owner = *cluster_->pod(runner);
  program->step = make_hook_pod(owner, model::Role::step, formatted("{}-step-{}", owner.name(), program->steps_done));
  setting_->agenda.at(deadline, [this, runner, step = program->step] {
    const Pod* pod = cluster_->pod(step);
    if (pod != nullptr && pod->api.phase == model::Phase::pending) finish(runner, Ending::no_room);
  });
}

void Runners::run_step(PodId runner) {
  const Program* started = running(runner);
  if (started == nullptr) return;
  const Duration phase = github_->job(*started->job).duration / phases;
  setting_->agenda.after(phase, [this, runner, phase] {
    Program* program = running(runner);
    if (program == nullptr) return;
    delete_hook_pod(std::exchange(program->step, 0));
    if (++program->steps_done < steps_per_job) {
      make_step_pod(runner, setting_->now() + setting_->timings.hook_timeout);
    } else {
      setting_->agenda.after(phase, [this, runner] { finish(runner, Ending::succeeded); });
    }
  });
}

void Runners::finish(PodId runner, Ending ending) {
  Program* program = running(runner);
  if (program == nullptr) return;
  program->stopped = true;
  for (PodId* owned : {&program->step, &program->workflow}) delete_hook_pod(std::exchange(*owned, 0));
  const Pod& pod = *cluster_->pod(runner);
  github_->finish(*pod.pool, pod.name(), ending);
  // Either may reach the operator first: the message, or the pod's end.
  setting_->agenda.after(setting_->dice.up_to(setting_->mishaps.call_time), [this, runner] {
    if (Pod* done = cluster_->pod(runner)) cluster_->end(*done, 0);
  });
}

void Runners::sweep_after(PodId runner) {
  const auto program = programs_.find(runner);
  if (program == programs_.end()) return;
  for (const PodId owned : {program->second.workflow, program->second.step}) {
    if (Pod* pod = cluster_->pod(owned)) cluster_->remove(*pod, Actor::berth, false);
  }
}

void Runners::delete_hook_pod(PodId pod) {
  owners_.erase(pod);
  if (Pod* there = cluster_->pod(pod)) cluster_->remove(*there, Actor::other, true);
}

}  // namespace berth::simulate
