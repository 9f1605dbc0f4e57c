<?xml version="1.0" ?>
<System openmmVersion="8.6.1" type="System" version="1">
<PeriodicBoxVectors>
<A x="2" y="0" z="0"/>
<B x="0" y="2" z="0"/>
<C x="0" y="0" z="2"/>
</PeriodicBoxVectors>
<Particles>
<Particle mass="2"/>
<Particle mass="1"/>
<Particle mass="1"/>
<Particle mass="1"/>
<Particle mass="0">
<TwoParticleAverageSite p1="0" p2="1" w1=".5" w2=".5"/>
</Particle>
<Particle mass="0">
<OutOfPlaneSite p1="0" p2="1" p3="2" w12=".5" w13=".2" wc=".3"/>
</Particle>
<Particle mass="0">
<LocalCoordinatesSite p1="0" p2="1" p3="2" pos1=".1" pos2=".2" pos3=".3" wo1="1" wo2="0" wo3="0" wx1="-1" wx2="1" wx3="0" wy1="-1" wy2="0" wy3="1"/>
</Particle>
</Particles>
<Constraints>
<Constraint d="1" p1="0" p2="1"/>
<Constraint d="1" p1="0" p2="2"/>
<Constraint d="1.5" p1="1" p2="2"/>
</Constraints>
<Forces>
<Force forceGroup="0" frequency="1" name="CMMotionRemover" type="CMMotionRemover" version="1"/>
</Forces>
</System>
